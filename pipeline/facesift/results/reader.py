"""Reading results by one rule: a video's latest row for a model and settings is current."""

import os
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from facesift.errors import FacesiftError
from facesift.results import schema

_KEY = ["uri", "model_hash", "settings_id"]
_AGE = ["committed_at", "result_id"]


def read_results(dest: str | os.PathLike[str]) -> pa.Table:
    """The current rows of `dest`, highest score first and unscored videos last."""
    return current_rows(Path(dest)).sort_by([("score", "descending"), ("uri", "ascending")])


def read_faces(dest: str | os.PathLike[str]) -> pa.Table:
    """The faces that belong to the current rows of `dest`."""
    current = current_rows(Path(dest), columns=[])["result_id"].combine_chunks()
    faces = _read(Path(dest), schema.FACES_FOLDER, schema.FACES)
    return faces.filter(pc.is_in(faces["result_id"], current))


def current_rows(dest: Path, columns: Sequence[str] | None = None) -> pa.Table:
    """With `columns`, only those and the ones that the rule needs."""
    wanted = schema.VIDEOS.names if columns is None else [*_KEY, *_AGE, *columns]
    rows = _read(dest, schema.VIDEOS_FOLDER, pa.schema(map(schema.VIDEOS.field, wanted)))
    oldest_first = pc.sort_indices(rows, [(column, "ascending") for column in _AGE])
    keys = rows.select(_KEY).take(oldest_first).append_column("row", oldest_first)
    latest = keys.group_by(_KEY, use_threads=False).aggregate([("row", "last")])
    return rows.take(latest["row_last"])


def _read(dest: Path, table: str, columns: pa.Schema) -> pa.Table:
    try:
        names = sorted(os.listdir(dest / table))
    except OSError as error:
        raise FacesiftError(
            f"No results in {dest} ({error.strerror}); give the folder that was --output."
        ) from error
    parts = [
        _read_part(dest / table / name, columns)
        for name in names
        if name.endswith(".parquet") and not name.startswith((".", "_"))
    ]
    return pa.concat_tables([columns.empty_table(), *parts])


def _read_part(path: Path, columns: pa.Schema) -> pa.Table:
    try:
        with path.open("rb") as file:
            part = pq.ParquetFile(file)
            version = (part.metadata.metadata or {}).get(schema.FORMAT_KEY)
            if version is None:
                raise FacesiftError(f"{path} was not written by facesift; move it elsewhere.")
            if int(version) > schema.FORMAT_VERSION:
                raise FacesiftError(f"{path} was written by a newer facesift; upgrade to read it.")
            return part.read(columns.names, use_threads=False).cast(columns)
    except (OSError, pa.ArrowException) as error:
        raise FacesiftError(
            f"Cannot read {path} ({error}); restore it, or remove it and screen again."
        ) from error
