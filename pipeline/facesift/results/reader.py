"""Reading the current rows, and what belongs to them."""

import os
from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.errors import DamagedFileError, FacesiftError
from facesift.results import schema
from facesift.results.current import RULE_COLUMNS, latest_rows
from facesift.results.parts import read_table
from facesift.storage.store import Store, open_store


def read_faces(dest: str | os.PathLike[str]) -> pa.Table:
    """The faces that belong to the current rows of `dest`."""
    store = open_results(dest)
    return faces_of(store, current_rows(store, columns=["cause", "faces_scored"]))


def open_results(dest: str | os.PathLike[str]) -> Store:
    store = open_store(dest)
    if schema.VIDEOS_FOLDER not in store.names(""):
        raise FacesiftError(f"No results in {os.fspath(dest)}; give the folder that was --output.")
    return store


def current_rows(store: Store, columns: Sequence[str] | None = None) -> pa.Table:
    """With `columns`, only those and the ones that the rule needs."""
    wanted = schema.VIDEOS if columns is None else schema.of_videos(*RULE_COLUMNS, *columns)
    parts = read_table(store, schema.VIDEOS_FOLDER, wanted)
    return latest_rows(pa.concat_tables([wanted.empty_table(), *parts]))


def faces_of(store: Store, rows: pa.Table) -> pa.Table:
    """Holds only those rows' faces in memory."""
    rows = rows.filter(pc.greater(rows["faces_scored"], 0))
    wanted = set(rows["result_id"].to_pylist())
    found = [schema.FACES.empty_table(), *take_results(store, schema.FACES_FOLDER, wanted)]
    if lost := only_results(rows, wanted)["cause"].null_count:  # a cause says that it is known
        raise DamagedFileError(
            store.location(schema.FACES_FOLDER), f"the faces of {lost:,} videos are missing"
        )
    return pa.concat_tables(found)


def take_results(store: Store, table: str, wanted: set[str]) -> Iterator[pa.Table]:
    """The rows of these results, each once. What is found is taken out of `wanted`."""
    for part in read_table(store, table, schema.TABLES[table]) if wanted else ():
        if here := wanted.intersection(part["result_id"].unique().to_pylist()):
            yield only_results(part, here)
            wanted -= here  # during a compaction, another file may hold a copy of them
            if not wanted:
                break


def only_results(rows: pa.Table, result_ids: Collection[str]) -> pa.Table:
    return rows.filter(pc.is_in(rows["result_id"], pa.array(result_ids, pa.string())))


def rows_of_each_result(by_result: pa.Table) -> Iterator[tuple[str, slice]]:
    """Where each result lies in a table that is sorted by `result_id`."""
    start = 0
    for each in by_result["result_id"].value_counts().to_pylist():
        yield each["values"], slice(start, start := start + each["counts"])
