"""Reading results by one rule: a video's latest row for a model and settings is current."""

import os
from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from facesift.errors import FacesiftError
from facesift.results import schema
from facesift.results.parts import part_names, read_ahead, read_part
from facesift.storage.store import Store, open_store

_KEY = ["uri", "model_hash", "settings_id"]
_AGE = ["committed_at", "result_id"]


def read_results(dest: str | os.PathLike[str]) -> pa.Table:
    """The current rows of `dest`, highest score first and unscored videos last."""
    rows = current_rows(open_results(dest))
    return rows.sort_by([("score", "descending"), ("uri", "ascending")])


def read_faces(dest: str | os.PathLike[str]) -> pa.Table:
    """The faces that belong to the current rows of `dest`."""
    store = open_results(dest)
    return faces_of(store, current_rows(store, columns=[])["result_id"])


def open_results(dest: str | os.PathLike[str]) -> Store:
    store = open_store(dest)
    if schema.VIDEOS_FOLDER not in store.names(""):
        raise FacesiftError(f"No results in {os.fspath(dest)}; give the folder that was --output.")
    return store


def current_rows(store: Store, columns: Sequence[str] | None = None) -> pa.Table:
    """With `columns`, only those and the ones that the rule needs."""
    wanted = schema.VIDEOS.names if columns is None else dict.fromkeys([*_KEY, *_AGE, *columns])
    rows = _read(store, schema.VIDEOS_FOLDER, pa.schema(map(schema.VIDEOS.field, wanted)))
    oldest_first = pc.sort_indices(rows, [(column, "ascending") for column in _AGE])
    keys = rows.select(_KEY).take(oldest_first).append_column("row", oldest_first)
    latest = keys.group_by(_KEY, use_threads=False).aggregate([("row", "last")])
    return rows.take(latest["row_last"])


def faces_of(store: Store, result_ids: pa.ChunkedArray | Sequence[str]) -> pa.Table:
    """Holds only those faces in memory."""
    wanted = pa.array(result_ids, pa.string())
    return _read(
        store,
        schema.FACES_FOLDER,
        schema.FACES,
        lambda faces: faces.filter(pc.is_in(faces["result_id"], wanted)),
    )


def _read(
    store: Store,
    table: str,
    columns: pa.Schema,
    keep: Callable[[pa.Table], pa.Table] = lambda part: part,
) -> pa.Table:
    parts = read_ahead(partial(read_part, store, columns=columns), part_names(store, table))
    return pa.concat_tables([columns.empty_table(), *map(keep, parts)])
