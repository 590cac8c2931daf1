"""Committing results: a kill at any moment leaves only whole files, and whole results."""

import os
import re
import uuid
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from importlib import metadata
from typing import Any

import numpy as np
import pyarrow as pa

from facesift.core.errors import FacesiftError
from facesift.core.records import Result, ScoredFace, Video
from facesift.core.settings import Settings
from facesift.inference.bundle import Card
from facesift.results import schema
from facesift.results.parts import write_part
from facesift.results.waiting_jobs import IN_A_SPOOL
from facesift.storage.store import Store
from facesift.storage.uris import is_s3

# pyarrow, Spark and Athena pass over names that start with an underscore.
_MARKER = "_facesift"
_OUR_NAMES = re.compile(
    rf"{_MARKER}|{os.path.basename(schema.ERASURE_MARK)}|.*\.(parquet|jsonl?|tmp)"
)


def prepare_output(store: Store) -> None:
    """Prove that the tables' folders are ours and can be written."""
    for folder in schema.TABLES:
        # Our files' names start with a digit, and there can be very many.
        is_ours = _MARKER in store.names(folder, after="9")
        for name in () if is_ours else store.names(folder):
            if not name.startswith((".", "_")) and not name.endswith(".parquet"):
                raise FacesiftError(
                    f"Results would go into {store.location(folder)}, which holds other files "
                    f"({name}); choose another --output."
                )
    for folder in schema.TABLES:
        store.write(f"{folder}/{_MARKER}", b"")


def own_files(store: Store) -> Callable[[str], bool]:
    """Whether a real path or an S3 URI is one of ours. Users' videos may share our folders."""
    names: dict[str, re.Pattern[str]] = {}
    for folder in schema.FOLDERS:
        place = store.location(folder)
        ours = IN_A_SPOOL if folder in schema.PER_VIDEO_FILES else _OUR_NAMES
        names[place if is_s3(place) else os.path.realpath(place)] = ours

    def is_own(uri: str) -> bool:
        folder, _, name = uri.rpartition("/")
        return folder in names and bool(names[folder].fullmatch(name))

    return is_own


class ResultWriter:
    def __init__(self, store: Store, settings: Settings, timeout_s: float) -> None:
        self._store = store
        self._job_columns = {
            "settings_id": settings.id,
            "settings": settings.as_json(),
            "timeout_s": timeout_s,
            "facesift_version": metadata.version("facesift"),
        }
        self._videos: list[dict[str, Any]] = []
        self._faces: defaultdict[str, list[Any]] = defaultdict(list)  # by column
        self._embeddings: list[dict[str, Any]] = []

    def add(self, video: Video, card: Card, result: Result) -> None:
        keys = {"result_id": uuid.uuid4().hex, "uri": video.uri, "model": card.name}
        if result.faces:
            columns = dict(zip(ScoredFace._fields, zip(*result.faces, strict=True), strict=True))
            columns.update(
                zip(schema.BOX_COLUMNS, zip(*columns.pop("box"), strict=True), strict=True)
            )
            columns.update((name, (key,) * len(result.faces)) for name, key in keys.items())
            for name, values in columns.items():
                self._faces[name] += values
        # At the precision of float16 they compress to half, and float32 is what every engine reads.
        self._embeddings += [
            keys | {"track": track, "embedding": mean.astype(np.float16).astype(np.float32)}
            for track, mean in result.embeddings.items()
        ]
        about = {"version": video.version, "model_hash": card.sha256}
        self._videos.append(keys | about | self._job_columns | vars(result))

    def commit(
        self, after: datetime | None = None, before_rows: Callable[[pa.Table], None] | None = None
    ) -> tuple[pa.Table, str | None]:
        """The videos rows and their file. They are later than `after`, whatever the clock says."""
        stamp = datetime.now(UTC)
        if after:
            stamp = max(stamp, after + timedelta(microseconds=1))
        rows = [row | {"committed_at": stamp} for row in self._videos]
        videos = pa.Table.from_pylist(rows, schema.VIDEOS)
        faces = pa.table({name: self._faces[name] for name in schema.FACES.names}, schema.FACES)
        embeddings = pa.Table.from_pylist(self._embeddings, schema.EMBEDDINGS)
        self._videos, self._faces, self._embeddings = [], defaultdict(list), []
        if not rows:
            return videos, None
        # The videos row goes last: it is what makes the others count.
        faces_file = self._write_details(stamp, faces, embeddings)
        if before_rows:
            before_rows(videos)
        name = write_part(self._store, schema.VIDEOS_FOLDER, stamp, videos)
        # An erasure may have met the faces, and been over before their row came.
        exists = self._store.exists
        if not exists(faces_file) and exists(f"{schema.VIDEOS_FOLDER}/{name}"):
            self._write_details(stamp, faces, embeddings)
        return videos, name

    def _write_details(self, stamp: datetime, faces: pa.Table, embeddings: pa.Table) -> str:
        name = write_part(self._store, schema.FACES_FOLDER, stamp, faces)
        if len(embeddings):
            write_part(self._store, schema.EMBEDDINGS_FOLDER, stamp, embeddings)
        return f"{schema.FACES_FOLDER}/{name}"
