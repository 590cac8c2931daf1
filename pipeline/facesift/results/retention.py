"""Which videos are past a retention time."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.records import Cause
from facesift.results import schema
from facesift.results.parts import name_prefix, part_names, read_parts, read_table
from facesift.results.waiting_jobs import waiting_uris
from facesift.storage.store import Store

_DATED = schema.of_videos("uri", "committed_at", "cause")


class OlderThan:
    """Chooses the videos that were last screened longer ago than `age`, and whatever else that old
    names a video with no row, as a killed job leaves. A `rerank` makes no video younger."""

    def __init__(self, store: Store, age: timedelta) -> None:
        cutoff = datetime.now(UTC) - age
        self.uris: set[str] = set()
        for table in schema.PER_VIDEO_TABLES[1:]:
            old = [name for name in part_names(store, table) if name < name_prefix(cutoff)]
            for _, part in read_parts(store, table, old, _DATED):
                self.uris.update(() if part is None else _uris(part))
        young = []
        for part in read_table(store, schema.VIDEOS_FOLDER, _DATED):
            is_screening = pc.not_equal(part["cause"], Cause.ESTIMATED).fill_null(True)
            is_young = pc.and_(pc.greater_equal(part["committed_at"], cutoff), is_screening)
            young.append(part["uri"].filter(is_young))
            self.uris.update(_uris(part.filter(pc.invert(is_young))))
        for uris in young if self.uris else ():
            self.uris.difference_update(uris.to_pylist())
        self.uris.difference_update(waiting_uris(store))

    def __call__(self, uris: list[str]) -> Iterator[str]:
        return filter(self.uris.__contains__, uris)


def _uris(rows: pa.Table) -> list[str]:
    return list(rows["uri"].unique().drop_null().to_pylist())
