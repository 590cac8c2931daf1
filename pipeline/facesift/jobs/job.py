"""The core of a batch, a watcher and a server: submit a video, and get a future of its commit."""

import math
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from facesift.core.errors import ChangedError, FacesiftError, GoneError
from facesift.core.interrupts import Interrupts
from facesift.core.records import Cause, Status, Task, Video
from facesift.core.retry import Retry
from facesift.inference.inputs import FACES
from facesift.jobs.ledger import Ledger
from facesift.jobs.metrics import Monitor
from facesift.jobs.options import JobOptions, PathLike
from facesift.jobs.triage import KNOWN_GOOD_VIDEOS, Caller, Results, Triage
from facesift.jobs.workers import Workers
from facesift.results.calibrations import check_first_job
from facesift.results.cards import save_served_name
from facesift.storage.inputs import is_readable_here, other_version
from facesift.storage.s3 import S3
from facesift.storage.store import open_store
from facesift.storage.uris import is_s3

if TYPE_CHECKING:
    from facesift.inference.triton import TritonModel
    from facesift.results.cases import Cases

TICK_S = 0.2
# So many in a row point to the storage or the machine, not to the videos.
_LONGEST_FAILURE_RUN = 100
# A file that changes more often than this while we try to screen it is still being written.
_MOST_CHANGES = 2
_DONE = Future[None]()
_DONE.set_result(None)


class Job:
    """Whatever is wrong with the options, the models or the output is raised here."""

    def __init__(
        self,
        output: PathLike,
        options: JobOptions,
        stack: ExitStack,
        caller: Caller,
        spool: Path | None,
        interrupts: Interrupts | None,
        cases: "Cases | None",
    ) -> None:
        self._caller, self._stack = caller, stack
        settings = options.settings
        store = open_store(output, options.patience)
        self.monitor = stack.enter_context(
            closing(Monitor(options.metrics_host, options.metrics_port, options.patience))
        )
        self._workers = Workers(options, spool)
        self.s3 = S3(
            Retry(options.patience, has_answered=True), requester_pays=options.requester_pays
        )
        cards = [model.card for model in self._workers.models]
        check_first_job(store, [card.sha256 for card in cards], settings)
        notifier = None
        if options.notify:
            from facesift.jobs.notifications import Notifier  # most jobs need no HTTP client
            from facesift.results.cases import Cases

            cases = cases or Cases(store, options.public_url, stack)
            notifier = Notifier(options, store, cards, cases)
        self.ledger = Ledger(store, cards, settings, options.timeout, self.s3)
        self.summary = self.ledger.summary
        if options.triton:
            served = cast("list[TritonModel]", self._workers.models)
            for model, summary in zip(served, self.summary.models, strict=True):
                summary.served_as = f"{model.name}:{model.versions[FACES]}"
                save_served_name(store, model.card.sha256, summary.served_as)
        if notifier:
            self.ledger.before_commit = notifier.enqueue
            stack.enter_context(notifier.delivering(self.summary, interrupts))
        self._triage: Triage | None = None
        self.in_hand: dict[str, Future[None]] = {}  # by uri: submitted, and not yet committed
        self._changes: Counter[str] = Counter()
        self._failure_run = 0

    @property
    def room(self) -> int:
        """How many more videos the workers could soon start on."""
        return self._triage.room if self._triage else 1

    @property
    def is_screening(self) -> bool:
        return bool(self._triage and self._triage.unfinished)

    def submit(self, video: Video, *, retry_failed: bool = False) -> Future[None]:
        """The future is done once the video's rows are committed, or at once if they already are.
        `step` does the work."""
        if not (models := self.ledger.models_left(video, retry_failed=retry_failed)):
            self._release(video)
            self.ledger.skip(video)
            return _DONE
        self.start_workers().submit(Task(video, models))
        return self.in_hand.setdefault(video.uri, Future())

    def record_gone(self, video: Video) -> None:
        """It needs no worker."""
        self.in_hand[video.uri] = Future()
        self.ledger.add_failure(video, GoneError())

    def wake(self) -> None:
        """Cuts a `step` short, from any thread."""
        if self._triage:
            self._triage.wake()

    def step(
        self, wait_s: float, *, idle_commit_s: float = math.inf, is_last: bool = False
    ) -> None:
        """Does a moment's work. While the workers are idle, commits may be `idle_commit_s` apart.
        With `is_last`, no more videos will be submitted, so nothing waits for them."""
        self.monitor.beat(self.summary)
        if self._triage:
            self._triage.expects_more &= not is_last
            for task, results in self._triage.poll(wait_s):
                self._record(task.video, results)
            self.summary.long_videos = {t.video.uri: done for t, done in self._triage.progress()}
        is_due_if_idle = self.ledger.is_due(0 if is_last else idle_commit_s)
        if self.ledger.is_due() or (is_due_if_idle and not self.is_screening):
            self.commit()
        if self._failure_run >= _LONGEST_FAILURE_RUN:
            raise FacesiftError(
                f"Stopped: {self._failure_run} videos in a row were unavailable. "
                "`facesift results` gives the causes; put them right and rerun."
            )

    def withdraw_waiting(self) -> None:
        for task in self._triage.withdraw_waiting() if self._triage else ():
            self._release(task.video)

    def start_workers(self) -> Triage:
        """Not before it must be: a rerun with nothing new needs none."""
        if self._triage is None:
            known_good = self.ledger.scored_earlier(KNOWN_GOOD_VIDEOS)
            self._triage = self._stack.enter_context(self._workers.start(self._caller, known_good))
        return self._triage

    def commit(self) -> None:
        committed, newer = self.ledger.commit()
        for video in committed:
            self._release(video)
        for video in newer:
            self._submit_again(video)

    def _release(self, video: Video) -> None:
        if committed := self.in_hand.pop(video.uri, None):
            committed.set_result(None)
        del self._changes[video.uri]

    def _submit_again(self, video: Video) -> None:
        self._changes[video.uri] += 1
        if self._changes[video.uri] <= _MOST_CHANGES:
            self.submit(video)
        else:
            self.ledger.add_failure(Video(video.uri, ""), ChangedError())

    def _record(self, video: Video, results: Results) -> None:
        causes = (result.cause for result in results.values())
        cause = next((each for each in causes if each and not each.is_final), None)
        if cause:
            self._check_workers_can_see(video, cause)
            if version := other_version(video, self.s3):
                self._submit_again(replace(video, version=version))
                return
        self.ledger.add(video, results)
        self._failure_run = self._failure_run + self._is_alarming(video, cause) if cause else 0

    def _is_alarming(self, video: Video, cause: Cause) -> bool:
        # A lifecycle rule archives or deletes whole prefixes, and nothing is wrong.
        if is_s3(video.uri) and cause in (Cause.ARCHIVED, Cause.GONE):
            return False
        # Known failures are not counted again, or no rerun would ever get past them.
        earlier = self.ledger.earlier(video)
        return not earlier or (earlier.status is not Status.UNAVAILABLE and bool(video.version))

    def _check_workers_can_see(self, video: Video, cause: Cause) -> None:
        if (
            self._workers.are_on_ray
            and cause in (Cause.CHANGED, Cause.GONE)
            and is_readable_here(video)
        ):
            raise FacesiftError(
                f"The cluster's workers cannot see {video.uri} as this machine does; put the "
                "videos in S3, or mount them at the same path on every node."
            )


@contextmanager
def open_job(
    output: PathLike,
    options: JobOptions,
    caller: Caller = Caller.BATCH,
    *,
    spool: Path | None = None,
    interrupts: Interrupts | None = None,
    cases: "Cases | None" = None,
) -> Iterator[Job]:
    """However it ends, what has finished is committed if the output allows."""
    with ExitStack() as stack:
        job = Job(output, options, stack, caller, spool, interrupts, cases)
        try:
            yield job
        except BaseException:
            with suppress(FacesiftError):  # the first cause is the one to report
                job.ledger.commit()
            raise
        job.ledger.commit()
