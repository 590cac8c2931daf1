"""A job's books: what is already done, what is finished, and committing it."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from facesift.core.errors import VideoError
from facesift.core.records import Result, Task, Verdict, Video
from facesift.core.settings import Settings
from facesift.inference.bundle import Card
from facesift.jobs.summary import ModelSummary, Summary
from facesift.results.cards import save_card
from facesift.results.done import DoneVideos, StoredRow
from facesift.results.list_columns import ListColumnsWriter
from facesift.results.writer import ResultWriter, own_files, prepare_output
from facesift.sources.selection import Selection
from facesift.storage.inputs import other_version
from facesift.storage.s3 import S3
from facesift.storage.store import Store
from facesift.storage.uris import is_s3

# Half of the 10 s that users are promised, which leaves time for the writing itself.
_COMMIT_EVERY_S = 5
_MAX_WAITING_FACES = 200_000

_LOGGED = ["uri", "model", "verdict", "status", "cause", "score", "detail"]
_REPORTED = [*_LOGGED, "model_hash", "peak_score"]

_log = logging.getLogger("facesift.videos")


class Ledger:
    def __init__(
        self, store: Store, cards: Sequence[Card], settings: Settings, timeout_s: float, s3: S3
    ) -> None:
        self._timeout_s, self._s3 = timeout_s, s3
        prepare_output(store)
        for card in cards:
            save_card(store, card)
        self.is_own_file = own_files(store)
        self._models = {card.sha256: ModelSummary(card) for card in cards}
        dest = store.location()
        self.summary = Summary(
            output=dest if is_s3(dest) else Path(dest), models=list(self._models.values())
        )
        self._earlier = DoneVideos(store, list(self._models), settings.id)
        self.thresholds = self._earlier.thresholds
        self._writer = ResultWriter(store, settings, timeout_s)
        self._list_columns = ListColumnsWriter(store)
        self._finished: list[tuple[Video, dict[str, Result]]] = []
        self.before_commit: Callable[[Any], None] | None = None  # given the `videos` rows
        self.after_commit: list[Callable[[Any, str], None]] = [self._report_rows]  # and their file
        self.is_unwanted: Callable[[str], bool] = lambda _uri: False  # asked just before a commit
        self._waiting_faces = 0
        self._last_commit = time.monotonic()

    def models_left(self, video: Video, *, retry_failed: bool = False) -> tuple[str, ...]:
        """The hashes of those that have yet to score it."""
        return tuple(
            model
            for model in self._models
            if not (earlier := self._earlier.find(video, model))
            or not earlier.settles(video, self._timeout_s)
            or (retry_failed and earlier.failed)
        )

    def earlier(self, video: Video) -> StoredRow | None:
        """Any model's current row, whatever the version that it names."""
        return next(filter(None, (self._earlier.find(video, each) for each in self._models)), None)

    def inform(self, selection: Selection) -> None:
        """Of which files are the output's own, and which need not be recognised again."""
        selection.is_left_out, selection.kind_in_results = self.is_own_file, self._earlier.kind_of

    def scored_earlier(self, most: int) -> list[Task]:
        return self._earlier.some_scored(most, self._timeout_s)

    def refresh(self) -> None:
        self._earlier.refresh()

    def skip(self, video: Video) -> None:
        self.summary.skipped += 1
        self._count(video, {})

    def add(self, video: Video, results: dict[str, Result]) -> None:
        self._finished.append((video, results))
        self._waiting_faces += sum(len(result.faces) for result in results.values())
        self.summary.screened += 1

    def add_failure(self, video: Video, error: VideoError) -> None:
        self.add(video, dict.fromkeys(self._models, Result.failure(error.cause, str(error))))

    def add_list_columns(self, video: Video, columns: Mapping[str, str]) -> None:
        """They go with the next commit, whether or not the video is screened."""
        self._list_columns.waiting[video.uri] = columns

    def is_due(self, after_s: float = _COMMIT_EVERY_S) -> bool:
        is_late = time.monotonic() - self._last_commit >= after_s
        is_waiting = bool(self._finished or self._list_columns.waiting)
        return is_waiting and (is_late or self._waiting_faces >= _MAX_WAITING_FACES)

    def commit(self) -> tuple[list[Video], list[Video]]:
        """Returns what was committed, and the newer versions of what is stale and was not."""
        if self._list_columns.waiting:
            self._list_columns.commit()
            self._last_commit = time.monotonic()
        finished, self._finished, self._waiting_faces = self._finished, [], 0
        if not finished:
            return [], []
        self._earlier.refresh()
        committed, newer, written = [], [], []
        for video, results in finished:
            if version := self._newer_version(video):
                self.summary.screened -= 1
                newer.append(replace(video, version=version))
            else:
                committed.append(video)
                if not self.is_unwanted(video.uri):
                    written.append((video, self._write(video, results)))
        rows, name = self._writer.commit(self._earlier.latest_commit, self.before_commit)
        self._earlier.add(rows, name)
        for video, unstored in written:
            self._count(video, unstored)
        for listener in self.after_commit if name else ():
            listener(rows, name or "")
        self._last_commit = time.monotonic()
        return committed, newer

    def _newer_version(self, video: Video) -> str:
        """Another job may have committed a later upload while we screened this one."""
        earlier = self.earlier(video)
        if not earlier or earlier.version == video.version or not video.version:
            return ""
        return other_version(video, self._s3)

    def _write(self, video: Video, results: dict[str, Result]) -> dict[str, Result]:
        """Returns the failures that get no row, and count in the summary all the same."""
        unstored = {}
        for model, result in results.items():
            summary, earlier = self._models[model], self._earlier.find(video, model)
            is_failure = not result.status.is_screened
            could_bury = earlier if is_failure and earlier and earlier.status.is_screened else None
            if could_bury and could_bury.version == video.version:
                continue  # another job has managed it
            # Taking a flagged video down must not erase the score that it was taken down for.
            if could_bury and not video.version:
                unstored[model] = result
                about = {"uri": video.uri, "model": summary.card.name, "verdict": None}
                _log.info("kept its earlier row", extra={"fields": _logged(vars(result) | about)})
            else:
                self._writer.add(video, summary.card, result)
                summary.screened[result.status] += 1
        self.summary.add_seconds(list(results.values()))
        return unstored

    def _count(self, video: Video, unstored: dict[str, Result]) -> None:
        for model, summary in self._models.items():
            if model in unstored:
                summary.counts[unstored[model].status] += 1
                summary.verdicts[Verdict.CANNOT_TELL] += 1
            elif row := self._earlier.find(video, model):
                summary.add(video.uri, row)

    def _report_rows(self, rows: Any, _name: str) -> None:
        for row in self.thresholds.judge().judged(rows).select(_REPORTED).to_pylist():
            summary = self._models[row["model_hash"]]
            summary.new_verdicts[row["verdict"]] += 1
            if row["peak_score"] is not None:
                summary.new_peaks[math.ceil(100 * row["peak_score"])] += 1
            _log.info("screened", extra={"fields": _logged(row)})


def _logged(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: row[name] for name in _LOGGED}
