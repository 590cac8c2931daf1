"""Setting damaged files aside, so that the next screening makes good what they held."""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.errors import DamagedFileError
from facesift.core.records import Cause
from facesift.results import schema
from facesift.results.catalog import Catalog
from facesift.results.parts import part_names, read_parts, read_table
from facesift.results.queries import take_results
from facesift.results.rewriting import Rewriter, until_done
from facesift.storage.store import Store

_DETAIL = "the record of its faces was lost to a damaged file; screen it again"


@dataclass(frozen=True)
class Repaired:
    set_aside: list[str]  # as they were named
    withdrawn: int  # rows that no longer count as done


def repair(store: Store) -> Repaired:
    def read(table: str, name: str) -> object:
        return list(read_parts(store, table, [name], schema.TABLES.get(table)))

    damaged = []
    for table in schema.PER_VIDEO_TABLES:
        damaged += set_aside(store, table, part_names(store, table), partial(read, table))
    return Repaired(damaged, until_done(partial(_withdraw_incomplete, store)))


def _withdraw_incomplete(store: Store) -> int:
    rewriter, catalog = Rewriter(store), Catalog(store, schema.VIDEOS.names)
    rows = catalog.query("FROM videos WHERE cause IS NULL AND faces_scored > 0")
    has_faces = pc.is_in(rows["result_id"], _results_in(store, schema.FACES_FOLDER))
    has_tracks = pc.is_in(rows["result_id"], _results_in(store, schema.EMBEDDINGS_FOLDER))
    is_whole = pc.and_(has_faces, pc.or_(has_tracks, pc.is_null(rows["embedding_size"])))
    lacking = rows.filter(pc.invert(is_whole))
    if len(lacking):
        _withdraw(store, rewriter, lacking)
    return len(lacking)


def set_aside(
    store: Store, folder: str, names: Iterable[str], read: Callable[[str], object]
) -> list[str]:
    """Those that `read` finds damaged. They are moved, since most of their bytes are sound."""
    moved = []
    for name in names:
        try:
            read(name)
        except DamagedFileError:
            moved.append(path := f"{folder}/{name}")
            store.write(f"{schema.DAMAGED_FOLDER}/{folder}-{name}", store.read(path))
            store.delete([path])
    return moved


def _results_in(store: Store, table: str) -> pa.Array:
    parts = read_table(store, table, schema.of_videos("result_id"))
    found = [part["result_id"].unique() for part in parts]
    return pa.concat_arrays([pa.array([], pa.string()), *found])


def _withdraw(store: Store, rewriter: Rewriter, rows: pa.Table) -> None:
    """Each gets a successor that keeps its scores, and all else that is left, but is not done."""
    successors = {old: uuid.uuid4().hex for old in rows["result_id"].to_pylist()}

    def renamed(table: pa.Table) -> pa.Table:
        ids = [successors[old] for old in table["result_id"].to_pylist()]
        return table.set_column(0, "result_id", pa.array(ids, pa.string()))

    for table in (schema.FACES_FOLDER, schema.EMBEDDINGS_FOLDER):
        for part in take_results(store, table, set(successors)):
            rewriter.write(table, renamed(part))
    # Only just later, so that a row which a running job commits meanwhile stays the current one.
    changed = [
        row
        | {"cause": Cause.FACES_LOST, "detail": _DETAIL}
        | {"committed_at": row["committed_at"] + timedelta(microseconds=1)}
        for row in renamed(rows).to_pylist()
    ]
    rewriter.write(schema.VIDEOS_FOLDER, pa.Table.from_pylist(changed, schema.VIDEOS))
