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

from facesift.errors import FacesiftError, one_line
from facesift.patience import DELAYS, OutOfPatienceError
from facesift.pool.worker import CLOCK_THREAD, Worker, driver_facts
from facesift.records import Status

TaskT = TypeVar("TaskT")
ResultT = TypeVar("ResultT")

# A first failure may be the machine's, or left behind by an earlier video. A second is the task's.
_ATTEMPTS = 2
_MOST_NODES_LOST = 4
_START_ATTEMPTS = 3
# With no worker at all. An autoscaler may need this long to add a node.
_START_TIMEOUT_S = 900
_CLOCK_TIMEOUT_S = 5  # for an actor to say how long it has worked; one that is stuck cannot
_VERDICT_TIMEOUT_S = 120  # for Ray to decide whether an actor that it cannot reach is dead
_SPARE_S = 120  # before actors that are not needed give their CPUs back
_FIRST_GROWTH = 16
_CONGESTION_S = 60  # with no growth after a service has pushed back


@dataclass(frozen=True)
class Failure:
    status: Status
    detail: str


_DIED = Failure(
    Status.CRASHED, "the worker process died, from a fault in a decoder or for lack of memory"
)
_NODES_LOST = Failure(
    Status.UNAVAILABLE, "every node that took it was lost; check the nodes' memory and rerun"
)


@dataclass(frozen=True)
class _Attempt(Generic[TaskT]):
    task: TaskT
    failures: int = 0
    nodes_lost: int = 0


class _Phase(Enum):
    WORKING = auto()
    OVERDUE = auto()  # we have asked how much of its time went on waiting for services
    UNREACHABLE = auto()  # its process or its whole node may have died


@dataclass(frozen=True)
class _Actor:
    handle: Any
    node: str


@dataclass
class _Run(Generic[TaskT]):
    actor: _Actor
    attempt: _Attempt[TaskT]
    deadline: float
    phase: _Phase = _Phase.WORKING
    question: Any = None


class Pool(Generic[TaskT, ResultT]):
    """Each actor calls `make_worker` once, and then what it returned for every task.

    It asks for actors as tasks wait, up to `size`, and an autoscaler adds nodes for those that do
    not fit. With `gpu`, they all share one.
    """

    def __init__(
        self,
        make_worker: Callable[[], Callable[[TaskT], ResultT]],
        size: int,
        timeout_s: float,
        *,
        gpu: bool = False,
    ) -> None:
        self._make_worker, self._size, self._timeout_s = make_worker, size, timeout_s
        self._shared_maker: Any = None  # one copy of the weights for each node, not each actor
        share = math.floor(1000 / size) / 1000 if gpu else 0
        options: Any = {"num_cpus": 1, "num_gpus": share, "concurrency_groups": {CLOCK_THREAD: 1}}
        self._actor_class: Any = ray.remote(**options)(Worker)
        self._waiting: deque[_Attempt[TaskT]] = deque()
        self._starting: dict[Any, tuple[Any, int]] = {}  # each with the failed rounds before it
        self._idle: list[_Actor] = []
        self._runs: dict[Any, _Run[TaskT]] = {}
        self._finished: list[tuple[TaskT, ResultT | Failure]] = []
        self._fewest = self._failed_starts = 0
        self._had_actors_at = self._needed_all_at = time.monotonic()
        self._finished_at = self._congested_at = -math.inf
        self.unfinished = 0

    @property
    def room(self) -> int:
        """As many tasks may wait as there are actors, so the pool can double at each step."""
        ready = len(self._idle) + len(self._runs)
        return max(0, min(self._size, max(_FIRST_GROWTH, ready)) - len(self._waiting))

    @property
    def has_room(self) -> bool:
        return self.room > 0

    def keep_one_ready(self) -> None:
        self._fewest = 1

    def submit(self, task: TaskT) -> None:
        self._waiting.append(_Attempt(task))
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
        if references := [*self._starting, *working]:
            ray.wait(references, num_returns=1, timeout=wait_s if self.unfinished else 0)
        elif self.unfinished:
            time.sleep(wait_s)
        now = time.monotonic()
        for reference in ray.wait(references, num_returns=len(references), timeout=0)[0]:
            self._started(reference) if reference in self._starting else self._ended(reference)
        for reference, run in list(self._runs.items()):
            if run.phase is not _Phase.WORKING or now > run.deadline:
                self._look_into(reference, now)
        self._dispatch()
        finished, self._finished = self._finished, []
        self.unfinished -= len(finished)
        return finished

    def close(self) -> None:
        ready = [*self._idle, *(run.actor for run in self._runs.values())]
        starting = [handle for handle, _ in self._starting.values()]
        for handle in [*starting, *(actor.handle for actor in ready)]:
            ray.kill(handle)

    def _dispatch(self) -> None:
        now = time.monotonic()
        while self._waiting and self._idle:
            actor, attempt = self._idle.pop(), self._waiting.popleft()
            run = _Run(actor, attempt, now + self._timeout_s)
            self._runs[actor.handle.work.remote(attempt.task)] = run
        ready = len(self._idle) + len(self._runs)
        needed = max(self._fewest, min(self._size, len(self._runs) + len(self._waiting)))
        is_congested = ready and now - self._congested_at < _CONGESTION_S
        for _ in range(0 if is_congested else needed - ready - len(self._starting)):
            self._shared_maker = self._shared_maker or ray.put(self._make_worker)
            handle = self._actor_class.remote(*driver_facts())
            self._starting[handle.start.remote(self._shared_maker)] = handle, self._failed_starts
        if ready + len(self._starting) <= needed:
            self._needed_all_at = now
        elif now - self._needed_all_at > _SPARE_S:
            ray.kill(self._starting.popitem()[1][0] if self._starting else self._idle.pop(0).handle)
        if ready or not needed:
            self._had_actors_at = now
        elif now - self._had_actors_at > _START_TIMEOUT_S:
            raise FacesiftError(
                f"Ray gave no worker in {_START_TIMEOUT_S} s; check that it has a free CPU (and "
                "a GPU, with --device cuda) or can add one."
            )

    def _started(self, reference: Any) -> None:
        handle, failed_before = self._starting.pop(reference)
        try:
            self._idle.append(_Actor(handle, ray.get(reference)))
            self._failed_starts = 0
        except RayError as error:
            ray.kill(handle)
            self._raise_if_the_jobs(error)
            # Counted in rounds, since one lost node fails all that were starting on it.
            self._failed_starts = max(self._failed_starts, failed_before + 1)
            if self._failed_starts >= _START_ATTEMPTS and not self._idle and not self._runs:
                cause = one_line(getattr(error, "cause", None) or error)[-200:]
                raise FacesiftError(
                    f"Workers do not start ({cause}); free some memory or lower --workers, and "
                    "check that every node has facesift."
                ) from error

    def _ended(self, reference: Any) -> None:
        run = self._runs[reference]
        try:
            result, retries = ray.get(reference)
        except RayTaskError as error:
            self._raise_if_the_jobs(error)
            if isinstance(error.cause, OutOfPatienceError):
                ray.kill(self._runs.pop(reference).actor.handle)  # one client fewer
                self._waiting.append(run.attempt)
            else:
                self._fail(reference, Failure(Status.CRASHED, ascii(error.cause)))
        except ActorUnavailableError:
            self._ask(run, _Phase.UNREACHABLE, _VERDICT_TIMEOUT_S)
        except RayError as error:
            self._fail(reference, _cause_of_death(error))
        else:
            self._finished_at = time.monotonic()
            if retries["triton"]:
                self._congested_at = self._finished_at
            DELAYS.retries.update(retries)
            self._idle.append(self._runs.pop(reference).actor)
            self._finished.append((run.attempt.task, result))

    def _raise_if_the_jobs(self, error: RayError) -> None:
        cause, now = getattr(error, "cause", None), time.monotonic()
        # While other tasks get through, the service is only busy, and this one was unlucky.
        if isinstance(cause, OutOfPatienceError) and now - self._finished_at < cause.patience_s / 2:
            self._congested_at = now
        elif isinstance(cause, FacesiftError):
            raise cause from None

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
        elif used_s is not None and used_s < self._timeout_s:
            run.phase, run.deadline = _Phase.WORKING, now + self._timeout_s - used_s
        else:
            detail = f"not finished in {self._timeout_s:g} s; rerun with a longer --timeout"
            self._fail(reference, Failure(Status.TIMEOUT, f"{detail} to try again"))

    def _ask(self, run: _Run[TaskT], phase: _Phase, answer_s: float) -> None:
        run.phase, run.deadline = phase, time.monotonic() + answer_s
        run.question = run.actor.handle.seconds_used.remote()

    def _fail(self, reference: Any, failure: Failure) -> None:
        run = self._runs.pop(reference)
        ray.kill(run.actor.handle)
        # Idle actors may have died unseen too, and the next attempt must be a real one.
        while self._idle:
            ray.kill(self._idle.pop().handle)
        attempt = run.attempt
        if failure is _NODES_LOST or not _is_alive(run.actor.node):
            failure, attempt = _NODES_LOST, replace(attempt, nodes_lost=attempt.nodes_lost + 1)
        else:
            attempt = replace(attempt, failures=attempt.failures + 1)
        if attempt.failures < _ATTEMPTS and attempt.nodes_lost < _MOST_NODES_LOST:
            DELAYS.retries["node" if failure is _NODES_LOST else "worker"] += 1
            self._waiting.appendleft(attempt)
        else:
            self._finished.append((attempt.task, failure))


def _is_alive(node: str) -> bool:
    return any(each["NodeID"] == node and each["Alive"] for each in ray.nodes())


def _cause_of_death(error: RayError) -> Failure:
    return _NODES_LOST if getattr(error, "preempted", False) else _DIED
