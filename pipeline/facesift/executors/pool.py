"""As many workers as there is work for. A hang, a crash or a lost node costs only its own task."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from facesift.core.errors import FacesiftError
from facesift.core.records import Cause
from facesift.core.retry import DELAYS, GaveUpError
from facesift.executors.protocol import (
    Executor,
    Failure,
    LostError,
    Reply,
    Worker,
    run_with_deadline,
)

TaskT = TypeVar("TaskT")
ResultT = TypeVar("ResultT")

_FIRST_GROWTH = 16
_START_ROUNDS = 3
_START_TIMEOUT_S = 900  # with no worker at all; a new node may take this long
_SPARE_S = 120  # before workers that are not needed give their CPUs back
_TASKS_PER_WORKER = 5000  # so that a small leak in a decoder never adds up
_CONGESTION_S = 60  # with no growth after a service has pushed back


class Pool(Generic[TaskT, ResultT]):
    """It belongs to one thread, and only `wake` may be called from others."""

    def __init__(self, executor: Executor, size: int, timeout_s: float) -> None:
        self._executor, self._size, self._timeout_s = executor, size, timeout_s
        self._waiting: deque[tuple[TaskT, float]] = deque()  # each with its timeout
        self._starting: dict[Worker, int] = {}  # each with the failed rounds before it
        self._idle: list[Worker] = []
        self._busy: dict[Worker, tuple[TaskT, float]] = {}
        self._shares: dict[Worker, float] = {}  # done of a task that takes long
        self._tasks_done: Counter[Worker] = Counter()
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._finished: list[tuple[TaskT, ResultT | Failure]] = []
        self._fewest = self._failed_rounds = 0
        self._had_workers_at = self._needed_all_at = time.monotonic()
        self._finished_at = self._congested_at = -math.inf

    @property
    def ready(self) -> int:
        return len(self._idle) + len(self._busy)

    @property
    def unfinished(self) -> int:
        return len(self._waiting) + len(self._busy)

    @property
    def room(self) -> int:
        """As many tasks may wait as there are workers, so the pool can double at each step."""
        return max(0, min(self._size, max(_FIRST_GROWTH, self.ready)) - len(self._waiting))

    def progress(self) -> list[tuple[TaskT, float]]:
        """The tasks that are taking long, each with the share that is done. From any thread."""
        busy, shares = self._busy.copy(), self._shares.copy()
        return [(busy[worker][0], share) for worker, share in shares.items() if worker in busy]

    def keep_ready(self, count: int) -> None:
        self._fewest = count
        self._dispatch()

    def submit(self, task: TaskT, extra_s: float = 0) -> None:
        self._waiting.append((task, self._timeout_s + extra_s))

    def withdraw_waiting(self) -> list[TaskT]:
        waiting, self._waiting = self._waiting, deque()
        return [task for task, _ in waiting]

    def poll(self, wait_s: float) -> list[tuple[TaskT, ResultT | Failure]]:
        """What has finished, after waiting up to `wait_s` for anything to happen."""
        self._dispatch()
        with suppress(Empty):
            self._events.get(timeout=wait_s)()
            while True:
                self._events.get_nowait()()
        self._dispatch()
        finished, self._finished = self._finished, []
        return finished

    def wake(self) -> None:
        self._events.put(lambda: None)

    def run(self, tasks: Iterable[TaskT]) -> Iterator[tuple[TaskT, ResultT | Failure]]:
        """In the order that they finish."""
        for task in tasks:
            self.submit(task)
        while self.unfinished:
            yield from self.poll(1)

    def close(self) -> None:
        for worker in (*self._starting, *self._idle, *self._busy):
            worker.kill()

    def _dispatch(self) -> None:
        while self._waiting and self._idle:
            worker = self._idle.pop()
            self._busy[worker] = self._waiting.popleft()
            tell = partial(self._shares.__setitem__, worker)
            run = partial(run_with_deadline, worker, *self._busy[worker], tell)
            self._await(worker, run, self._ended)
        self._resize(max(self._fewest, min(self._size, self.unfinished)))

    def _resize(self, needed: int) -> None:
        now, missing = time.monotonic(), needed - self.ready - len(self._starting)
        if not self.ready or now - self._congested_at > _CONGESTION_S:
            for _ in range(missing):
                self._starting[worker := self._executor()] = self._failed_rounds
                self._await(worker, partial(worker.ask("start"), None), self._started)
        if missing >= 0:
            self._needed_all_at = now
        elif now - self._needed_all_at > _SPARE_S:
            self._discard(self._starting.popitem()[0] if self._starting else self._idle.pop(0))
        if self.ready or not needed:
            self._had_workers_at = now
        elif now - self._had_workers_at > _START_TIMEOUT_S:
            raise FacesiftError(
                f"No worker started in {_START_TIMEOUT_S} s; check that there is a free CPU (and "
                "a GPU, with --device cuda), or that the cluster can add one."
            )

    def _await(
        self, worker: Worker, wait: Callable[[], Reply], then: Callable[[Worker, Reply], None]
    ) -> None:
        """Another thread does the waiting, and `then` is called from `poll`."""

        def wait_and_report() -> None:
            try:
                reply = wait()
            except Exception as error:
                reply = Reply(self._as_failure(error), Counter())
            self._events.put(partial(then, worker, reply))

        threading.Thread(target=wait_and_report, daemon=True).start()

    def _as_failure(self, error: Exception) -> Failure:
        if isinstance(error, TimeoutError):
            detail = f"not finished in {self._timeout_s:g} s; rerun with a longer --timeout"
            return Failure(Cause.TIMEOUT, f"{detail} to try again")
        if isinstance(error, LostError):
            return error.failure
        return Failure(Cause.WORKER_CRASH, ascii(error))

    def _started(self, worker: Worker, reply: Reply) -> None:
        if (failed_before := self._starting.pop(worker, None)) is None:
            return  # it was no longer needed
        if reply.outcome is None:
            self._idle.append(worker)
            self._failed_rounds = 0
            return
        self._discard(worker)
        if isinstance(reply.outcome, GaveUpError) and self._busy:
            self._congested_at = time.monotonic()  # those that are busy will show if it is down
            return
        if isinstance(reply.outcome, FacesiftError):
            raise reply.outcome
        # Counted in rounds, since one lost node fails all that were starting on it.
        self._failed_rounds = max(self._failed_rounds, failed_before + 1)
        if self._failed_rounds >= _START_ROUNDS and not self.ready:
            raise FacesiftError(
                f"Workers do not start ({reply.outcome.detail[-200:]}); free some memory or lower "
                "--workers, and on a cluster check that every node has facesift."
            )

    def _ended(self, worker: Worker, reply: Reply) -> None:
        now, outcome, (task, timeout_s) = time.monotonic(), reply.outcome, self._busy.pop(worker)
        self._shares.pop(worker, None)
        DELAYS.retries.update(reply.retries)
        if reply.retries["triton"] or isinstance(outcome, GaveUpError):
            self._congested_at = now
        self._tasks_done[worker] += 1
        is_sound = not isinstance(outcome, FacesiftError | Failure)
        if is_sound and self._tasks_done[worker] < _TASKS_PER_WORKER:
            self._idle.append(worker)
        else:
            self._discard(worker)
        # While other tasks get through, the service is only busy, and this one was unlucky.
        if isinstance(outcome, GaveUpError) and now - self._finished_at < outcome.limit_s / 2:
            self._waiting.append((task, timeout_s))
            return
        if isinstance(outcome, FacesiftError):
            raise outcome
        self._finished.append((task, outcome))
        if is_sound:
            self._finished_at = now
        while self._idle and not is_sound:  # they may have died unseen, and a retry must be real
            self._discard(self._idle.pop())

    def _discard(self, worker: Worker) -> None:
        del self._tasks_done[worker]
        worker.kill()
