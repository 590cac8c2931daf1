"""A pool of Ray actors in which a hang, a crash or a lost node costs at most its own task."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Generic, TypeVar

import ray
from ray.exceptions import ActorUnavailableError, RayError, RayTaskError

from facesift.errors import FacesiftError
from facesift.patience import DELAYS, OutOfPatienceError
from facesift.pool.fleet import Actor, Fleet
from facesift.records import Cause

TaskT = TypeVar("TaskT")
ResultT = TypeVar("ResultT")

_CLOCK_TIMEOUT_S = 5  # for an actor to say how long it has worked; one that is stuck cannot
_VERDICT_TIMEOUT_S = 120  # for Ray to decide whether an actor that it cannot reach is dead
_FIRST_GROWTH = 16


@dataclass(frozen=True)
class Failure:
    cause: Cause
    detail: str


_DIED = Failure(
    Cause.WORKER_CRASH, "the worker process died, from a fault in a decoder or for lack of memory"
)
_NODES_LOST = Failure(
    Cause.NODE_LOST, "every node that took it was lost; check the nodes' memory and rerun"
)


@dataclass(frozen=True)
class _Attempt(Generic[TaskT]):
    task: TaskT
    timeout_s: float
    failures: int = 0


class _Phase(Enum):
    WORKING = auto()
    OVERDUE = auto()  # we have asked how much of its time went on waiting for services
    UNREACHABLE = auto()  # its process or its whole node may have died


@dataclass
class _Run(Generic[TaskT]):
    actor: Actor
    attempt: _Attempt[TaskT]
    deadline: float
    phase: _Phase = _Phase.WORKING
    question: Any = None


class Pool(Generic[TaskT, ResultT]):
    """Each actor calls `make_worker` once, and then what it returned for every task.

    Actors are added as tasks wait, up to `size`. With `gpu`, they all share one.
    """

    def __init__(
        self,
        make_worker: Callable[[], Callable[[TaskT], ResultT]],
        size: int,
        timeout_s: float,
        *,
        gpu: bool = False,
        attempts: int = 1,
    ) -> None:
        self._size, self._timeout_s, self._attempts = size, timeout_s, attempts
        self._fleet = Fleet(make_worker, gpu_share=math.floor(1000 / size) / 1000 if gpu else 0)
        self._waiting: deque[_Attempt[TaskT]] = deque()
        self._runs: dict[Any, _Run[TaskT]] = {}
        self._finished: list[tuple[TaskT, ResultT | Failure]] = []
        self._fewest = 0
        self._finished_at = -math.inf
        self.unfinished = 0

    @property
    def room(self) -> int:
        """As many tasks may wait as there are actors, so the pool can double at each step."""
        return max(0, min(self._size, max(_FIRST_GROWTH, self._fleet.ready)) - len(self._waiting))

    def keep_one_ready(self) -> None:
        self._fewest = 1

    def submit(self, task: TaskT, extra_s: float = 0) -> None:
        self._waiting.append(_Attempt(task, self._timeout_s + extra_s))
        self.unfinished += 1

    def withdraw_waiting(self) -> list[TaskT]:
        tasks = [attempt.task for attempt in self._waiting]
        self._waiting.clear()
        self.unfinished -= len(tasks)
        return tasks

    def poll(self, wait_s: float) -> list[tuple[TaskT, ResultT | Failure]]:
        """What has finished, waiting up to `wait_s` for the first if any task is unfinished."""
        self._dispatch()
        working = [ref for ref, run in self._runs.items() if run.phase is not _Phase.UNREACHABLE]
        if references := [*self._fleet.starting, *working]:
            ray.wait(references, num_returns=1, timeout=wait_s if self.unfinished else 0)
        elif self.unfinished:
            time.sleep(wait_s)
        now = time.monotonic()
        for reference in ray.wait(references, num_returns=len(references), timeout=0)[0]:
            self._ended(reference) if reference in self._runs else self._fleet.admit(reference)
        for reference, run in list(self._runs.items()):
            if run.phase is not _Phase.WORKING or now > run.deadline:
                self._look_into(reference, now)
        self._dispatch()
        finished, self._finished = self._finished, []
        self.unfinished -= len(finished)
        return finished

    def close(self) -> None:
        self._fleet.close()

    def _dispatch(self) -> None:
        while self._waiting and self._fleet.idle:
            attempt = self._waiting.popleft()
            run = _Run(self._fleet.take(), attempt, time.monotonic() + attempt.timeout_s)
            self._runs[run.actor.handle.work.remote(run.attempt.task)] = run
        self._fleet.resize(max(self._fewest, min(self._size, len(self._runs) + len(self._waiting))))

    def _ended(self, reference: Any) -> None:
        run = self._runs[reference]
        try:
            result, retries = ray.get(reference)
        except RayTaskError as error:
            self._raised(reference, error.cause)
        except ActorUnavailableError:
            self._ask(run, _Phase.UNREACHABLE, _VERDICT_TIMEOUT_S)
        except RayError as error:
            self._fail(reference, _cause_of_death(error))
        else:
            self._finished_at = time.monotonic()
            if retries["triton"]:
                self._fleet.pause_growth()
            DELAYS.retries.update(retries)
            self._fleet.give_back(self._runs.pop(reference).actor)
            self._finished.append((run.attempt.task, result))

    def _raised(self, reference: Any, error: BaseException) -> None:
        quiet_s = time.monotonic() - self._finished_at
        # While other tasks get through, the service is only busy, and this one was unlucky.
        if isinstance(error, OutOfPatienceError) and quiet_s < error.patience_s / 2:
            run = self._runs.pop(reference)
            self._waiting.append(run.attempt)
            self._fleet.discard(run.actor)
            self._fleet.pause_growth()
        elif isinstance(error, FacesiftError):
            raise error from None
        else:
            self._fail(reference, Failure(Cause.WORKER_CRASH, ascii(error)))

    def _look_into(self, reference: Any, now: float) -> None:
        run = self._runs[reference]
        if run.phase is _Phase.WORKING:
            self._ask(run, _Phase.OVERDUE, _CLOCK_TIMEOUT_S)
            return
        used_s = None
        try:
            if ray.wait([run.question], timeout=0)[0]:
                used_s = ray.get(run.question)
        except ActorUnavailableError:
            run.question = run.actor.handle.seconds_used.remote()
        except RayError as error:
            self._fail(reference, _cause_of_death(error))
            return
        if used_s is None and now <= run.deadline:
            return
        if run.phase is _Phase.UNREACHABLE:
            self._fail(reference, _NODES_LOST)  # the network was at fault, or still is
        elif used_s is not None and used_s < run.attempt.timeout_s:
            run.phase, run.deadline = _Phase.WORKING, now + run.attempt.timeout_s - used_s
        else:
            detail = f"not finished in {self._timeout_s:g} s; rerun with a longer --timeout"
            self._fail(reference, Failure(Cause.TIMEOUT, f"{detail} to try again"))

    def _ask(self, run: _Run[TaskT], phase: _Phase, answer_s: float) -> None:
        run.phase, run.deadline = phase, time.monotonic() + answer_s
        run.question = run.actor.handle.seconds_used.remote()

    def _fail(self, reference: Any, failure: Failure) -> None:
        run = self._runs.pop(reference)
        self._fleet.discard(run.actor)
        # They may have died unseen too, and the next attempt must be a real one.
        self._fleet.discard_idle()
        attempt = replace(run.attempt, failures=run.attempt.failures + 1)
        if attempt.failures < self._attempts:
            self._waiting.appendleft(attempt)
        else:
            is_lost = failure is _NODES_LOST or not run.actor.node_is_alive
            self._finished.append((attempt.task, _NODES_LOST if is_lost else failure))


def _cause_of_death(error: RayError) -> Failure:
    return _NODES_LOST if getattr(error, "preempted", False) else _DIED
