"""Committing results: a kill at any moment leaves only whole files, and whole results."""

import time
import uuid
from datetime import UTC, datetime, timedelta
from importlib import metadata
from typing import Any

import pyarrow as pa

from facesift.bundle import Card
from facesift.config import Settings
from facesift.errors import FacesiftError
from facesift.records import Result, Video
from facesift.results import schema
from facesift.results.parts import encode
from facesift.storage.store import Store

# Half of the 10 s that users are promised, which leaves time for the writing itself.
_COMMIT_EVERY_S = 5
_MAX_WAITING_FACES = 200_000
# pyarrow, Spark and Athena pass over names that start with an underscore.
_MARKER = "_facesift"


def prepare_output(store: Store) -> None:
    """Prove that the two table folders are ours and can be written."""
    folders = schema.VIDEOS_FOLDER, schema.FACES_FOLDER
    for folder in folders:
        for name in store.names(folder):
            if not name.startswith((".", "_")) and not name.endswith(".parquet"):
                raise FacesiftError(
                    f"Results would go into {store.location(folder)}, which holds other files "
                    f"({name}); choose another --output."
                )
    for folder in folders:
        store.write(f"{folder}/{_MARKER}", b"")


class ResultWriter:
    def __init__(
        self, store: Store, settings: Settings, timeout_s: float, *, after: datetime | None = None
    ) -> None:
        """Rows are stamped later than `after`, so a clock set back cannot hide them."""
        self._store = store
        self._job_columns = {
            "settings_id": settings.id,
            "settings": settings.as_json(),
            "timeout_s": timeout_s,
            "facesift_version": metadata.version("facesift"),
        }
        self._videos: list[dict[str, Any]] = []
        self._faces: list[dict[str, Any]] = []
        self._last_stamp = after or datetime.min.replace(tzinfo=UTC)
        self._last_commit = time.monotonic()

    def add(self, video: Video, card: Card, result: Result) -> None:
        keys = {"result_id": uuid.uuid4().hex, "uri": video.uri, "model": card.name}
        self._faces += [
            keys | vars(face) | dict(zip(schema.BOX_COLUMNS, face.box, strict=True))
            for face in result.faces
        ]
        about = {"version": video.version, "model_hash": card.sha256}
        counted = {"faces_scored": len(result.faces)}
        self._videos.append(keys | about | self._job_columns | vars(result) | counted)

    def commit_if_due(self) -> None:
        overdue = time.monotonic() - self._last_commit >= _COMMIT_EVERY_S
        if overdue or len(self._faces) >= _MAX_WAITING_FACES:
            self.commit()

    def commit(self) -> None:
        if not self._videos:
            return
        stamp = max(datetime.now(UTC), self._last_stamp + timedelta(microseconds=1))
        name = f"{stamp:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:12]}.parquet"
        videos = [row | {"committed_at": stamp} for row in self._videos]
        # Faces go first, even if there are none: the videos row is what makes them count.
        for rows, columns, folder in (
            (self._faces, schema.FACES, schema.FACES_FOLDER),
            (videos, schema.VIDEOS, schema.VIDEOS_FOLDER),
        ):
            self._store.write(f"{folder}/{name}", encode(pa.Table.from_pylist(rows, columns)))
        self._videos, self._faces = [], []
        self._last_stamp, self._last_commit = stamp, time.monotonic()
