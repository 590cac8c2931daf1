"""What earlier runs have already settled."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow.compute as pc

from facesift.records import Status, Video
from facesift.results.reader import current_rows
from facesift.storage.store import Store


@dataclass(frozen=True, slots=True)
class Earlier:
    version: str
    status: Status
    score: float | None
    partial: bool
    timeout_s: float

    def settles(self, video: Video, timeout_s: float) -> bool:
        if self.version != video.version or self.status is Status.UNAVAILABLE:
            return False
        return self.status is not Status.TIMEOUT or timeout_s <= self.timeout_s


class EarlierResults:
    def __init__(self, store: Store, models: Sequence[str], settings_id: str) -> None:
        columns = list(Earlier.__dataclass_fields__)
        rows = current_rows(store, columns)
        self.latest_commit: datetime | None = pc.max(rows["committed_at"]).as_py()
        self._rows: dict[str, dict[str, Earlier]] = {model: {} for model in models}
        rows = rows.filter(pc.field("settings_id") == settings_id)
        for model, by_uri in self._rows.items():
            table = rows.filter(pc.field("model_hash") == model).select(["uri", *columns])
            for batch in table.to_batches(10_000):
                for uri, version, status, *rest in zip(*batch.to_pydict().values(), strict=True):
                    by_uri[uri] = Earlier(version, Status(status), *rest)

    def find(self, video: Video, model: str) -> Earlier | None:
        return self._rows[model].get(video.uri)
