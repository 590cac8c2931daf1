"""What is already settled, by earlier runs and by others that are running now."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.errors import FacesiftError
from facesift.core.records import Cause, Status, Task, Video
from facesift.media.signatures import Kind
from facesift.results import schema
from facesift.results.parts import name_prefix, read_table
from facesift.storage.store import Store

_KEPT = ["version", "status", "cause", "score", "partial", "timeout_s"]
_COLUMNS = ["uri", "model_hash", "committed_at", "result_id", "duration_s", *_KEPT]
_READ = pa.schema(map(schema.VIDEOS.field, [*_COLUMNS, "settings_id"]))
_ADD = f"""
    INSERT INTO rows VALUES ({", ".join("?" * len(_COLUMNS))})
    ON CONFLICT DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _COLUMNS[2:])}
    WHERE (excluded.committed_at, excluded.result_id) > (committed_at, result_id)
"""
_FIND = f"SELECT {', '.join(_KEPT)} FROM rows WHERE uri = ? AND model_hash = ?"
_KIND = "SELECT duration_s IS NULL, cause IS NULL FROM rows WHERE uri = ? AND version = ?"
# How far behind another writer's files may be, through its clock or a slow upload. One that is
# later still only costs a video being screened twice.
_LATEST_ARRIVAL = timedelta(minutes=15)
# A watcher looks for every message, so most looks go back only this far.
_USUAL_ARRIVAL = timedelta(seconds=30)
_ROWS_AT_ONCE = 20_000
_CAUSES = {cause.value: cause for cause in Cause}


@dataclass(frozen=True, slots=True)
class Earlier:
    version: str
    status: Status
    cause: Cause | None
    score: float | None
    partial: bool
    timeout_s: float

    def settles(self, video: Video, timeout_s: float) -> bool:
        if self.version != video.version or (self.cause and not self.cause.is_final):
            return False
        return self.status is not Status.TIMEOUT or timeout_s <= self.timeout_s

    @property
    def failed(self) -> bool:
        return self.cause is not None


class EarlierResults:
    """The current rows of some models, in a temporary file: memory does not grow with them."""

    def __init__(self, store: Store, models: Sequence[str], settings_id: str) -> None:
        self._store, self._settings_id = store, settings_id
        self._models = {model: number for number, model in enumerate(models)}
        self._seen: set[str] = set()
        self.latest_commit = self._looked_far_at = datetime.fromtimestamp(0, UTC)
        self._far_after = self._near_after = ""
        self._recently_found = lru_cache(maxsize=16)(self._select)  # each is asked for twice
        self._index = sqlite3.connect("", check_same_thread=False)
        self._closing = threading.Lock()
        self._index.executescript(f"""
            PRAGMA journal_mode = OFF;
            PRAGMA cache_size = -64000;
            CREATE TABLE rows ({", ".join(_COLUMNS)}, PRIMARY KEY (uri, model_hash)) WITHOUT ROWID;
        """)
        self.refresh()

    def refresh(self) -> None:
        """Take in the files that have appeared since."""
        now = datetime.now(UTC)
        is_far = abs(now - self._looked_far_at) > _USUAL_ARRIVAL
        after = self._far_after if is_far else self._near_after
        parts = read_table(self._store, schema.VIDEOS_FOLDER, _READ, self._seen, after)
        for rows in _gathered(parts):
            self.add(rows)
        self._near_after = name_prefix(now - _USUAL_ARRIVAL)
        if is_far:
            self._looked_far_at, self._far_after = now, name_prefix(now - _LATEST_ARRIVAL)
            self._seen = {name for name in self._seen if name > self._far_after}

    def add(self, rows: pa.Table, name: str | None = None) -> None:
        """With the `name` of their file, it will not be read back."""
        if name:
            self._seen.add(name)
        if not len(rows):
            return
        self._recently_found.cache_clear()
        stamps = rows["committed_at"]
        self.latest_commit = max(self.latest_commit, pc.max(stamps).as_py())
        columns = {name: rows[name] for name in _READ.names}
        columns["committed_at"] = stamps.cast(pa.int64())
        values = zip(*(column.to_pylist() for column in columns.values()), strict=True)
        ours = (
            (uri, self._models[model], *rest)
            for uri, model, *rest, settings_id in values
            if model in self._models and settings_id == self._settings_id
        )
        try:
            # Never committed: nobody else reads it, and each commit would walk the whole cache.
            self._index.executemany(_ADD, ours)
        except sqlite3.OperationalError as error:
            raise FacesiftError(
                f"Cannot keep the list of finished videos in the temporary folder ({error}); free "
                "some space there or set TMPDIR, then rerun."
            ) from error

    def find(self, video: Video, model: str) -> Earlier | None:
        return self._recently_found(video.uri, model)

    def _select(self, uri: str, model: str) -> Earlier | None:
        row = self._index.execute(_FIND, (uri, self._models[model])).fetchone()
        if row is None:
            return None
        version, status, cause, score, partial, timeout_s = row
        return Earlier(version, Status(status), _CAUSES.get(cause), score, bool(partial), timeout_s)

    def kind_of(self, video: Video) -> Kind | None:
        """What this version was screened as, if it was. The listing's thread may ask."""
        with self._closing:
            row = self._index.execute(_KIND, (video.uri, video.version)).fetchone()
        return (Kind.IMAGE if row[0] else Kind.VIDEO) if row and row[1] else None

    def some_scored(self, most: int, timeout_s: float) -> list[Task]:
        """Videos that are known to be scored within that time."""
        models = list(self._models)
        query = "SELECT uri, version, model_hash FROM rows WHERE status = ? AND timeout_s <= ?"
        rows = self._index.execute(query, (Status.SCORED.value, timeout_s)).fetchmany(most)
        return [Task(Video(uri, version), (models[model],)) for uri, version, model in rows]

    def close(self) -> None:
        with self._closing:
            self._index.close()


def _gathered(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """SQLite lets other threads in at every row, so it runs while those that fetch are idle."""
    waiting, count = [_READ.empty_table()], 0
    for part in parts:
        waiting.append(part)
        count += len(part)
        if count >= _ROWS_AT_ONCE:
            yield pa.concat_tables(waiting)
            waiting, count = waiting[:1], 0
    yield pa.concat_tables(waiting)
