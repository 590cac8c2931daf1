"""The current rows a batch at a time, for outputs that are too large to hold."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.results import schema
from facesift.results.parts import read_table
from facesift.results.reader import KEY_COLUMNS, RULE_COLUMNS
from facesift.storage.store import Store

_ROWS_AT_ONCE, _FILES_AT_ONCE = 10_000, 500
# As bytes, stamps sort by key and then by age, as in `latest_rows`.
_STAMP = np.dtype([("key", "S16"), ("committed_at", ">i8"), ("result_id", "S32")])
_BYTES = f"S{_STAMP.itemsize}"


def stream_current_rows(store: Store) -> Iterator[pa.Table]:
    """It reads the table twice, and holds only a stamp of each row in between."""
    stamps = _sorted_stamps(store)
    keys = stamps.view(_STAMP)["key"].copy()
    is_awaited = np.append(keys[1:] != keys[:-1], True)  # the latest of each key
    for rows in _batches(store, schema.VIDEOS) if len(keys) else ():
        own = _stamps_of(rows)
        at = np.searchsorted(keys, own["key"], side="right") - 1
        # A later row counts too: since the first reading, a compaction may have left only that.
        is_current = (keys[at] == own["key"]) & (own.view(_BYTES) >= stamps[at]) & is_awaited[at]
        found, first = np.unique(at[is_current], return_index=True)
        is_awaited[found] = False
        yield rows.take(np.flatnonzero(is_current)[first])


def _sorted_stamps(store: Store) -> NDArray[Any]:
    held = bytearray()
    for rows in _batches(store, pa.schema(map(schema.VIDEOS.field, RULE_COLUMNS))):
        held += _stamps_of(rows).tobytes()
    stamps = np.frombuffer(held, _BYTES)
    stamps.sort()
    return stamps


def _stamps_of(rows: pa.Table) -> NDArray[Any]:
    keys = pc.binary_join_element_wise(*rows.select(KEY_COLUMNS).columns, "\0").cast(pa.binary())
    stamps = np.empty(len(rows), _STAMP)
    stamps["key"] = [hashlib.blake2s(key, digest_size=16).digest() for key in keys.to_pylist()]
    stamps["committed_at"] = rows["committed_at"].cast(pa.int64()).to_numpy()
    stamps["result_id"] = rows["result_id"].cast(pa.binary()).to_pylist()
    return stamps


def _batches(store: Store, columns: pa.Schema) -> Iterator[pa.Table]:
    """Of about one size, though a watcher's files hold a row each and a compaction's many."""
    waiting, count = [columns.empty_table()], 0
    for part in read_table(store, schema.VIDEOS_FOLDER, columns):
        for start in range(0, len(part), _ROWS_AT_ONCE):
            waiting.append(part.slice(start, _ROWS_AT_ONCE))
            count += len(waiting[-1])
            if count >= _ROWS_AT_ONCE or len(waiting) > _FILES_AT_ONCE:
                yield pa.concat_tables(waiting)
                waiting, count = waiting[:1], 0
    yield pa.concat_tables(waiting)
