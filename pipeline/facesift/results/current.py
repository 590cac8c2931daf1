"""The one rule: of a video's rows for a model and settings, the latest is current."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.core.records import Indices

Numbers = NDArray[np.int64]

KEY_COLUMNS = ["uri", "model_hash", "settings_id"]
RULE_COLUMNS = [*KEY_COLUMNS, "committed_at", "result_id"]


def latest(keys: Numbers, times: Numbers, result_ids: Callable[[Indices], Any]) -> Indices:
    """The place of the current row for each of `keys`, in order of key.

    `result_ids` gives those at some ascending places. It is asked only if times are tied.
    """
    order = np.argsort(keys)
    is_last = _ends_a_run(keys[order])
    has_rival = ~(is_last & np.roll(is_last, 1))
    rivals = np.sort(order[has_rival])
    by_age = rivals[np.lexsort((times[rivals], keys[rivals]))]
    if not (_ends_a_run(keys[by_age]) | _ends_a_run(times[by_age])).all():
        ages = pa.table({"key": keys[rivals], "time": times[rivals], "id": result_ids(rivals)})
        by_age = rivals[pc.sort_indices(ages, [(name, "ascending") for name in ages.column_names])]
    order[has_rival] = by_age
    places: Indices = order[is_last]
    return places


def times_of(rows: pa.Table) -> Numbers:
    times: Numbers = rows["committed_at"].cast(pa.int64()).to_numpy()
    return times


def latest_rows(rows: pa.Table) -> pa.Table:
    keys = np.zeros(len(rows), np.int64)
    for name in KEY_COLUMNS:
        numbered = rows[name].combine_chunks().dictionary_encode()
        keys = keys * len(numbered.dictionary) + numbered.indices.to_numpy()
    return rows.take(np.sort(latest(keys, times_of(rows), rows["result_id"].take)))


def hashes(column: pa.ChunkedArray) -> Numbers:
    """Python's `hash` of each text, for when there are too many texts to hold.

    It is seeded anew in each process, and two of a million collide once in 37 million runs. So it
    is never stored, and nothing is deleted on its word.
    """
    if pa.types.is_dictionary(column.type):
        numbered = column.combine_chunks()
        found: Numbers = hashes(numbered.dictionary)[numbered.indices.to_numpy()]
        return found
    return np.fromiter(map(hash, column.to_pylist()), np.int64, len(column))


def _ends_a_run(values: Numbers) -> NDArray[np.bool_]:
    ends = np.ones(len(values), bool)
    ends[:-1] = values[:-1] != values[1:]
    return ends
