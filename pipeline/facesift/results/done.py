"""Which videos a job may skip, because an earlier job or a running one has done them.

A rerun asks this of every input, so it has its own compact copy of the catalog's rule.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from math import isnan
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.core.records import Cause, Status, Task, Verdict, Video
from facesift.media.signatures import Kind
from facesift.results import index, schema
from facesift.results.copies import contents
from facesift.results.filters import Measure
from facesift.results.parts import batches, name_prefix, read_named
from facesift.results.rewriting import erasure_mark
from facesift.results.runs import values_of
from facesift.results.verdict import Thresholds
from facesift.storage.store import Store

Records = NDArray[Any]

# How far behind another writer's files may be, through its clock or a slow upload. One that is
# later still only costs a video being screened twice.
_LATEST_ARRIVAL = timedelta(minutes=15)
# A watcher looks for every message, so most looks go back only this far.
_USUAL_ARRIVAL = timedelta(seconds=30)
_MOST_RECENT_ROWS = 20_000
_COMMITS_PER_INDEXING = 200
_SCORED_KEPT = 1000
_STATUSES, _CAUSES, _VERDICTS = list(Status), [*Cause, None], list(Verdict)


class StoredRow(NamedTuple):
    version: str
    status: Status
    cause: Cause | None
    verdict: Verdict
    score: float | None
    peak: float | None
    partial: bool
    timeout_s: float
    has_duration: bool
    content: int  # the hash of its `content_of`

    def settles(self, video: Video, timeout_s: float) -> bool:
        if self.version != video.version or (self.cause and not self.cause.is_final):
            return False
        return self.status is not Status.TIMEOUT or timeout_s <= self.timeout_s

    @property
    def failed(self) -> bool:
        return self.cause is not None


class DoneVideos:
    """The current rows of some models, in about 130 bytes each."""

    def __init__(self, store: Store, models: Sequence[str], settings_id: str) -> None:
        self._store, self._settings_id = store, settings_id
        self._models, self.thresholds = list(models), Thresholds(store)
        self.latest_commit = datetime.fromtimestamp(0, UTC)
        self._recently_found = lru_cache(maxsize=16)(self._find)  # each is asked for twice
        self._mark: bytes | None = None
        self._commits, self._indexed_until = 0, name_prefix(datetime.now(UTC))
        self.refresh()

    def refresh(self) -> None:
        """Take in the files that have appeared since, or after an erasure, all of them afresh."""
        now, mark = datetime.now(UTC), erasure_mark(self._store)
        if mark != self._mark:
            self._load()
            self._mark, is_far = mark, True
        else:
            is_far = abs(now - self._looked_far_at) > _USUAL_ARRIVAL
            after = self._far_after if is_far else self._near_after
            new = read_named(self._store, schema.VIDEOS_FOLDER, index.COLUMNS, self._seen, after)
            self._take_in(part for _, part in new)
        self._near_after: str = name_prefix(now - _USUAL_ARRIVAL)
        if is_far:
            self._looked_far_at: datetime = now
            self._far_after: str = name_prefix(now - _LATEST_ARRIVAL)
            self._seen: set[str] = {name for name in self._seen if name > self._far_after}

    def add(self, rows: pa.Table, name: str | None = None) -> None:
        """With the `name` of their file, it will not be read back."""
        self._take_in([rows.select(index.COLUMNS.names)])
        if name:
            self._seen.add(name)
            self._commits += 1
            if self._commits % _COMMITS_PER_INDEXING == 0:
                after, self._indexed_until = self._indexed_until, name_prefix(datetime.now(UTC))
                deque(index.read_indexed(self._store, set(), after), maxlen=0)

    def find(self, video: Video, model: str) -> StoredRow | None:
        return self._recently_found(video.uri, model)

    def kind_of(self, video: Video) -> Kind | None:
        """What this version was screened as, if it was. The listing's thread may ask."""
        for model in self._models:
            row = self._find(video.uri, model)
            if row and row.version == video.version and not row.failed:
                return Kind.VIDEO if row.has_duration else Kind.IMAGE
        return None

    def some_scored(self, most: int, timeout_s: float) -> list[Task]:
        """Videos that are known to be scored within that time."""
        found = ((uri, model, self._find(uri, model)) for uri, model in sorted(set(self._scored)))
        return [
            Task(Video(uri, row.version), (model,))
            for uri, model, row in found
            if row and row.status is Status.SCORED and row.timeout_s <= timeout_s
        ][:most]

    def _load(self) -> None:
        self._seen = set()
        self._scored: deque[tuple[str, str]] = deque(maxlen=_SCORED_KEPT)
        self._recent = self._older = _Current(self._records([]))
        self._older = _Current(self._records(index.read_indexed(self._store, self._seen)))
        self._recently_found.cache_clear()

    def _take_in(self, parts: Iterable[pa.Table]) -> None:
        """Recent rows are kept apart, so that a commit does not sort a million others."""
        if len(new := self._records(parts)):
            self._recently_found.cache_clear()
            rivals = self._older.with_keys(new["key"])
            self._recent = _Current(np.concatenate([self._recent.records, rivals, new]))
        if len(self._recent.records) > _MOST_RECENT_ROWS:
            self._older = _Current(np.concatenate([self._older.records, self._recent.records]))
            self._recent = _Current(new[:0])

    def _find(self, uri: str, model: str) -> StoredRow | None:
        key = hash(uri) ^ hash(model)
        if not (row := self._recent.find(key) or self._older.find(key)):
            return None
        _, _, _, version, status, cause, verdict, score, peak, *others = row
        named = _STATUSES[status], _CAUSES[cause], _VERDICTS[verdict]
        scores = (None, None) if isnan(score) else (score, peak)
        return StoredRow(version.decode(), *named, *scores, *others)

    def _records(self, parts: Iterable[pa.Table]) -> Records:
        return np.concatenate([self._packed(rows) for rows in batches(parts, index.COLUMNS)])

    def _packed(self, rows: pa.Table) -> Records:
        if newest := pc.max(rows["committed_at"]).as_py():
            self.latest_commit = max(self.latest_commit, newest)
        is_of_a_model = pc.is_in(rows["model_hash"], pa.array(self._models, pa.string()))
        rows = rows.filter(pc.and_(is_of_a_model, pc.equal(rows["settings_id"], self._settings_id)))
        scored = rows.select(["uri", "model_hash"]).filter(rows["score"].is_valid())
        self._scored += zip(*scored[:_SCORED_KEPT].to_pydict().values(), strict=True)
        columns = {
            "key": _hashes(rows["uri"]) ^ _hashes(rows["model_hash"]),
            "committed_at": rows["committed_at"].cast(pa.int64()).to_numpy(),
            "result_id": _as_bytes(rows["result_id"]),
            "version": _as_bytes(rows["version"]),
            "status": _numbered(rows["status"], _STATUSES),
            "cause": _numbered(rows["cause"], _CAUSES),
            "verdict": _numbered(self.thresholds.judge().judged(rows)["verdict"], _VERDICTS),
            "score": values_of(rows, Measure.SCORE),
            "peak": values_of(rows, Measure.PEAK),
            **{name: rows[name].to_numpy() for name in ("partial", "timeout_s")},
            "has_duration": rows["duration_s"].is_valid().to_numpy(),
            "content": _hashes(contents(rows)),
        }
        records = np.empty(len(rows), [(name, each.dtype) for name, each in columns.items()])
        for name, column in columns.items():
            records[name] = column
        return records


class _Current:
    """The latest record for each key, in order of key."""

    def __init__(self, records: Records) -> None:
        order = np.lexsort((records["committed_at"], records["key"]))
        if not (np.diff(records["key"][order]) | np.diff(records["committed_at"][order])).all():
            order = np.lexsort((records["result_id"], records["committed_at"], records["key"]))
        is_last = np.diff(records["key"][order], append=0) != 0
        self.records: Records = records.take(order[is_last])
        self._keys = self.records["key"].copy().data  # bisecting it is quicker than NumPy

    def find(self, key: int) -> Any:
        at = bisect_left(self._keys, key)
        return self.records.item(at) if at < len(self._keys) and self._keys[at] == key else None

    def with_keys(self, keys: NDArray[np.int64]) -> Records:
        first, after = (np.searchsorted(self._keys, keys, side) for side in ("left", "right"))
        return self.records.take(first[first < after])


def _hashes(column: pa.ChunkedArray) -> NDArray[np.int64]:
    """Python's `hash`, which is seeded anew in each process. Two of a million collide once in 37
    million runs, so it is never stored, and nothing is deleted on its word."""
    return np.fromiter(map(hash, column.to_pylist()), np.int64, len(column))


def _as_bytes(column: pa.ChunkedArray) -> Records:
    return np.array(column.cast(pa.binary()).to_pylist(), "S")


def _numbered(column: pa.ChunkedArray, values: Sequence[str | None]) -> Records:
    numbers = pc.index_in(column, pa.array(values, pa.string())).fill_null(-1)
    return np.asarray(numbers, np.int8)
