"""A pool of Ray actors in which a hang or a crash costs only its own task."""

import resource
import sys
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import psutil
import ray
from ray.exceptions import RayError, RayTaskError

from facesift.errors import FacesiftError
from facesift.records import Status

TaskT = TypeVar("TaskT")
ResultT = TypeVar("ResultT")

# A first failure may be the machine's, or left behind by an earlier video. A second is the task's.
_ATTEMPTS = 2
_START_ATTEMPTS = 3
_START_TIMEOUT_S = 180
TASK_MEMORY_BYTES = 3 * 2**30


@dataclass(frozen=True)
class Failure:
    status: Status
    detail: str


class _Actor:
    def start(self, make_worker: Callable[[], Callable[[Any], Any]]) -> None:
        self._work = make_worker()
        if sys.platform == "linux":
            # Past this, allocation fails in this process, before the kernel picks any to kill.
            allowed = psutil.Process().memory_info().data + TASK_MEMORY_BYTES
            soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
            if soft == resource.RLIM_INFINITY or allowed < soft:
                resource.setrlimit(resource.RLIMIT_DATA, (allowed, hard))

    def work(self, task: Any) -> Any:
        return self._work(task)


@dataclass(frozen=True)
class _Attempt(Generic[TaskT]):
    task: TaskT
    number: int = 1


@dataclass(frozen=True)
class _Call(Generic[TaskT]):
    actor: Any
    deadline: float
    attempt: _Attempt[TaskT] | None  # None while the actor starts


class Pool(Generic[TaskT, ResultT]):
    """Each actor calls `make_worker` once, and then what it returned for every task."""

    def __init__(
        self, make_worker: Callable[[], Callable[[TaskT], ResultT]], size: int, timeout_s: float
    ) -> None:
        self._make_worker, self._size, self._timeout_s = make_worker, size, timeout_s
        self._actor_class: Any = ray.remote(num_cpus=1)(_Actor)
        self._waiting: deque[_Attempt[TaskT]] = deque()
        self._idle: list[Any] = []
        self._calls: dict[Any, _Call[TaskT]] = {}
        self._failed_starts = 0
        self.unfinished = 0

    @property
    def has_room(self) -> bool:
        return len(self._waiting) < self._size

    def submit(self, task: TaskT) -> None:
        self._waiting.append(_Attempt(task))
        self.unfinished += 1

    def poll(self, wait_s: float) -> list[tuple[TaskT, ResultT | Failure]]:
        """What has finished, waiting up to `wait_s` for the first."""
        self._dispatch()
        references = list(self._calls)
        ray.wait(references, num_returns=min(1, len(references)), timeout=wait_s)
        now = time.monotonic()
        ready, running = ray.wait(references, num_returns=len(references), timeout=0)
        ended = [self._collect(reference) for reference in ready]
        late = Failure(
            Status.TIMEOUT,
            f"not finished in {self._timeout_s:g} s; rerun with a longer --timeout to try again",
        )
        ended += [self._fail(each, late) for each in running if now > self._calls[each].deadline]
        finished = [outcome for outcome in ended if outcome is not None]
        self.unfinished -= len(finished)
        self._dispatch()
        return finished

    def close(self) -> None:
        for actor in [*self._idle, *(call.actor for call in self._calls.values())]:
            ray.kill(actor)

    def _dispatch(self) -> None:
        while self._waiting and self._idle:
            actor, attempt = self._idle.pop(), self._waiting.popleft()
            deadline = time.monotonic() + self._timeout_s
            self._calls[actor.work.remote(attempt.task)] = _Call(actor, deadline, attempt)
        while len(self._calls) + len(self._idle) < min(self._size, self.unfinished):
            actor = self._actor_class.remote()
            deadline = time.monotonic() + _START_TIMEOUT_S
            self._calls[actor.start.remote(self._make_worker)] = _Call(actor, deadline, None)

    def _collect(self, reference: Any) -> tuple[TaskT, ResultT | Failure] | None:
        try:
            result: ResultT = ray.get(reference)
        except RayTaskError as error:
            if isinstance(error.cause, FacesiftError):
                raise error.cause from None
            return self._fail(reference, Failure(Status.CRASHED, ascii(error.cause)))
        except RayError:
            detail = "the worker process died, from a fault in a decoder or for lack of memory"
            return self._fail(reference, Failure(Status.CRASHED, detail))
        call = self._calls.pop(reference)
        self._idle.append(call.actor)
        if call.attempt is None:
            self._failed_starts = 0
            return None
        return call.attempt.task, result

    def _fail(self, reference: Any, failure: Failure) -> tuple[TaskT, Failure] | None:
        call = self._calls.pop(reference)
        ray.kill(call.actor)
        if call.attempt is None:
            self._failed_starts += 1
            if self._failed_starts >= _START_ATTEMPTS * self._size:
                cause = "Ray gave no answer" if failure.status is Status.TIMEOUT else failure.detail
                raise FacesiftError(
                    f"Workers do not start ({cause}); free some memory or lower --workers."
                )
        elif call.attempt.number < _ATTEMPTS:
            self._waiting.appendleft(_Attempt(call.attempt.task, call.attempt.number + 1))
        else:
            return call.attempt.task, failure
        return None
