"""The job behind `facesift serve`: requests come from any thread, and one thread screens them."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from facesift.core.errors import FacesiftError, one_line
from facesift.core.records import Video
from facesift.jobs.job import TICK_S, Job, open_job
from facesift.jobs.options import JobOptions, PathLike
from facesift.jobs.spool import Spool
from facesift.jobs.triage import Caller
from facesift.results.cases import Cases
from facesift.results.erasure import Erasure, Named
from facesift.storage.inputs import version_now
from facesift.storage.store import open_store
from facesift.storage.uploads import where_stored

_REOPEN_S = 5

_log = logging.getLogger("facesift")


@dataclass(frozen=True)
class _Request:
    uri: str
    is_job: bool  # it was accepted with a 202, so no caller is waiting for it
    committed: Future[None] = field(default_factory=Future)


class Service:
    """If the job stops, callers who wait are told why. It starts again, with the accepted jobs."""

    def __init__(
        self,
        output: PathLike,
        options: JobOptions,
        spool: Spool,
        on_open: Callable[[Job], None],
        cases: Cases | None = None,
    ) -> None:
        """Returns once a worker is ready. `on_open` is called with each job, on its thread."""
        self._output, self._options, self._spool, self._on_open = output, options, spool, on_open
        self._cases, self._lock = cases, threading.Lock()
        self._waiting = deque(_Request(uri, is_job=True) for uri in spool.accepted())
        self._jobs = Counter(request.uri for request in self._waiting)
        self._begun: dict[str, _Request] = {}
        self._job: Job | None = None
        self._stopping, self._started = threading.Event(), Future[None]()
        self.problem: str | None = "The server is starting."
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        self._started.result()

    @property
    def waiting_jobs(self) -> int:
        return len(self._jobs)

    def is_waiting(self, uri: str) -> bool:
        return uri in self._jobs

    def screen_now(self, uri: str) -> Future[None]:
        """Ahead of the accepted jobs. It is resolved once the rows are committed."""
        with self._lock:
            request = _Request(uri, is_job=False)
            place = next((at for at, each in enumerate(self._waiting) if each.is_job), None)
            self._waiting.insert(len(self._waiting) if place is None else place, request)
        if self.problem:
            self._turn_away()
        self._wake()
        return request.committed

    def accept(self, uri: str) -> None:
        with self._lock:
            self._jobs[uri] += 1  # first, or an earlier job for it could take the note away
        try:
            self._spool.accept(uri)
        except FacesiftError:
            self._finish(_Request(uri, is_job=True), has_row=False)
            raise
        with self._lock:
            self._waiting.append(_Request(uri, is_job=True))
        self._wake()

    def close(self) -> None:
        """Finishes what is in hand. Accepted jobs that are not wait for the next start."""
        self._stopping.set()
        self._wake()
        self._thread.join()

    def _wake(self) -> None:
        if job := self._job:
            job.wake()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with open_job(
                    self._output,
                    self._options,
                    Caller.STREAM,
                    spool=self._spool.folder,
                    cases=self._cases,
                ) as job:
                    self._serve(job)
            except Exception as error:
                if not self._started.done():
                    self._started.set_exception(error)
                    return
                self.problem = one_line(error)
                _log.error("%s", self.problem, exc_info=not isinstance(error, FacesiftError))
                with self._lock:
                    self._waiting.extendleft(self._begun.values())
                    self._begun.clear()
                self._turn_away()
                self._stopping.wait(_REOPEN_S)
        self.problem = "The server is stopping."
        self._turn_away()

    def _serve(self, job: Job) -> None:
        self._on_open(job)
        job.ledger.is_unwanted = self._is_forgotten
        job.start_workers().wait_for_a_worker()
        self._job, self.problem = job, None
        if not self._started.done():
            self._started.set_result(None)
        submitted: dict[Video, Future[None]] = {}
        while job.in_hand or not self._stopping.is_set():
            while job.room and not self._stopping.is_set() and (request := self._next(job)):
                named = Video(request.uri, "", follows_links=False)
                version = version_now(where_stored(named, self._spool.folder), job.s3)
                video = replace(named, version=version)
                if len(job.ledger.models_left(video)) < len(job.summary.models):
                    job.ledger.refresh()  # its rows may have been forgotten since
                submitted[video] = job.submit(video)
            job.summary.backlog = len(self._waiting) + len(job.in_hand)
            job.step(0 if any(map(Future.done, submitted.values())) else TICK_S)
            job.commit()  # at once, since callers are waiting
            for video in [video for video, rows in submitted.items() if rows.done()]:
                del submitted[video]
                self._answer(job, video)

    def _answer(self, job: Job, video: Video) -> None:
        is_settled = not video.version or not job.ledger.models_left(video)
        if self._is_forgotten(video.uri):
            is_settled = True
            if job.ledger.earlier(video):  # `forget` came and went during the commit
                Erasure(open_store(self._output), Named([video.uri])).carry_out()
        self._finish(self._begun.pop(video.uri), has_row=True, is_settled=is_settled)

    def _is_forgotten(self, uri: str) -> bool:
        return self.is_waiting(uri) and self._spool.is_forgotten(uri)

    def _next(self, job: Job) -> _Request | None:
        """One that comes while its video is in hand waits: it may announce a newer version."""
        with self._lock:
            request = next((each for each in self._waiting if each.uri not in self._begun), None)
            if request:
                self._waiting.remove(request)
                self._begun[request.uri] = request
                job.summary.found += 1
            return request

    def _finish(self, request: _Request, *, has_row: bool, is_settled: bool = True) -> None:
        """An accepted job whose row does not count as done is tried again at the next start."""
        try:
            with self._lock:
                self._jobs[request.uri] -= request.is_job
                if not self._jobs[request.uri]:
                    del self._jobs[request.uri]
                    if is_settled or not request.is_job:
                        self._spool.finish(request.uri, has_row=has_row)
        except FacesiftError as error:  # the next start clears the spool
            _log.error("%s", error)
        if request.is_job and is_settled and not self.is_waiting(request.uri):
            self._spool.take_down_notice(request.uri)
        if has_row:
            request.committed.set_result(None)
        else:
            request.committed.set_exception(FacesiftError(self.problem or "Send it again."))

    def _turn_away(self) -> None:
        with self._lock:
            callers = [request for request in self._waiting if not request.is_job]
            self._waiting = deque(request for request in self._waiting if request.is_job)
        for request in callers:
            self._finish(request, has_row=False)
