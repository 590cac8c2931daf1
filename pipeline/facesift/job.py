"""The screening job: list, skip what is done, screen the rest, commit."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from facesift.bundle import DEFAULT_MODEL
from facesift.config import (
    DEFAULT_FRAMES,
    DEFAULT_SAMPLING,
    DEFAULT_TIMEOUT_S,
    Sampling,
    Settings,
    check_timeout,
)
from facesift.errors import FacesiftError
from facesift.interrupts import deferred_interrupts
from facesift.machine import choose_workers
from facesift.pool.actors import Failure, Pool
from facesift.pool.local import local_ray
from facesift.records import Result, Status, Task, Video
from facesift.results import schema
from facesift.results.cards import save_card
from facesift.results.done import EarlierResults
from facesift.results.writer import ResultWriter, prepare_output
from facesift.scoring.models import choose_models
from facesift.scoring.scorer import Model
from facesift.screening.screener import Screener
from facesift.sources.backlog import Backlog
from facesift.sources.folders import FolderListing, describe_passed_over
from facesift.storage.store import Store, open_store
from facesift.summary import ModelSummary, Summary

PathLike = str | os.PathLike[str]

_TICK_S = 0.2
_SKIPS_PER_TICK = 2000
# So many in a row point to the storage or the machine, not to the videos.
_LONGEST_FAILURE_RUN = 100


def screen(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    model: PathLike | Sequence[PathLike] = DEFAULT_MODEL,
    frames: int = DEFAULT_FRAMES,
    every: float | None = None,
    sampling: str = DEFAULT_SAMPLING,
    min_face: int | None = None,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    allow_other_crop: bool = False,
    on_progress: Callable[[Summary], None] | None = None,
) -> Summary:
    """Screen files and folders into the results folder `output`, as `facesift screen` does.

    A bad video gets a row. `FacesiftError` means that the job itself could not start or go on.
    """
    settings = Settings(frames=frames, every=every, sampling=Sampling(sampling), min_face=min_face)
    check_timeout(timeout)
    size = choose_workers(workers)
    models = choose_models(_as_list(model), allow_other_crop=allow_other_crop)
    listing = FolderListing(_as_list(inputs))
    store = open_store(output)
    prepare_output(store)
    for each in models:
        save_card(store, each.card)
    listing.leave_out(
        [
            Path(output, schema.VIDEOS_FOLDER),
            Path(output, schema.FACES_FOLDER),
            Path(output, "models"),
        ]
    )
    job = _Job(store, models, settings, size, timeout)
    job.summary.passed_over, job.summary.unlisted = listing.passed_over, listing.unlisted
    with deferred_interrupts() as interrupts, closing(Backlog(listing)) as backlog, closing(job):
        more = True
        while more and not interrupts:
            more = job.step(backlog)
            if on_progress:
                on_progress(job.summary)
    if not job.summary.found and not listing.unlisted:
        raise FacesiftError(
            f"Found no videos ({describe_passed_over(listing.passed_over)}); check the path, or "
            "name a file outright to try it whatever its extension."
        )
    return job.summary


class _Job:
    def __init__(
        self, store: Store, models: list[Model], settings: Settings, size: int, timeout_s: float
    ) -> None:
        self._models = {model.card.sha256: ModelSummary(model.card) for model in models}
        self.summary = Summary(output=Path(store.location()), models=list(self._models.values()))
        self._earlier = EarlierResults(store, list(self._models), settings.id)
        self._writer = ResultWriter(store, settings, timeout_s, after=self._earlier.latest_commit)
        self._pool: Pool[Task, dict[str, Result]] = Pool(
            partial(Screener, models, settings), size, timeout_s
        )
        self._size, self._timeout_s = size, timeout_s
        self._ray: ExitStack | None = None
        self._failure_run: list[tuple[Task, Status]] = []

    def step(self, backlog: Backlog) -> bool:
        """Do a moment's work, and say whether any is left."""
        starved = self._take_from(backlog)
        self.summary.found = backlog.found
        if self._pool.unfinished:
            self._start_ray()
            for task, outcome in self._pool.poll(_TICK_S if starved else 0):
                self._record(task, outcome)
        self._writer.commit_if_due()
        if len(self._failure_run) >= _LONGEST_FAILURE_RUN:
            self._give_up()
        return bool(self._pool.unfinished) or not backlog.exhausted

    def close(self) -> None:
        with self._ray or ExitStack():
            self._writer.commit()

    def _start_ray(self) -> None:
        """Only when there is work: a rerun with nothing new needs no Ray."""
        if self._ray is None:
            self._ray = ExitStack()
            self._ray.enter_context(local_ray(self._size))
            self._ray.callback(self._pool.close)

    def _take_from(self, backlog: Backlog) -> bool:
        """Returns whether there is nothing more to take for now."""
        for _ in range(_SKIPS_PER_TICK):
            wait_s = 0 if self._pool.unfinished else _TICK_S
            if not self._pool.has_room or (video := backlog.take(wait_s)) is None:
                return True
            if models := self._models_still_to_score(video):
                self._pool.submit(Task(video, models))
            else:
                self.summary.skipped += 1
        return False

    def _models_still_to_score(self, video: Video) -> tuple[str, ...]:
        left = []
        for model, summary in self._models.items():
            earlier = self._earlier.find(video, model)
            if earlier and earlier.settles(video, self._timeout_s):
                summary.add(video.uri, earlier.status, earlier.score, earlier.partial)
            else:
                left.append(model)
        return tuple(left)

    def _record(self, task: Task, outcome: dict[str, Result] | Failure) -> None:
        if isinstance(outcome, Failure):
            failed = Result(status=outcome.status, detail=outcome.detail)
            outcome = dict.fromkeys(task.models, failed)
        for model, result in outcome.items():
            summary = self._models[model]
            self._writer.add(task.video, summary.card, result)
            summary.add(task.video.uri, result.status, result.score, result.partial)
        self.summary.screened += 1
        status = outcome[task.models[0]].status
        earlier = self._earlier.find(task.video, task.models[0])
        if status not in (Status.UNAVAILABLE, Status.CRASHED):
            self._failure_run.clear()
        elif not earlier or earlier.status is not Status.UNAVAILABLE:
            # Known failures are not counted again, or no rerun would ever get past them.
            self._failure_run.append((task, status))

    def _give_up(self) -> None:
        """The machine is to blame, so the crashes must not count as done."""
        self._writer.commit()
        detail = "workers were crashing on every video; check the machine and rerun"
        for task, status in self._failure_run:
            for model in task.models if status is Status.CRASHED else ():
                excused = Result(status=Status.UNAVAILABLE, detail=detail)
                self._writer.add(task.video, self._models[model].card, excused)
        raise FacesiftError(
            f"Stopped: {len(self._failure_run)} videos in a row were unavailable or crashed. "
            "`facesift results` gives the causes; put them right and rerun."
        )


def _as_list(given: PathLike | Sequence[PathLike]) -> list[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)
