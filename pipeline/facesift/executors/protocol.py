"""What an executor is: it gives workers, which run a task with a deadline and may die. `Runner` is
what runs inside each, whichever executor started it."""

import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import psutil

from facesift.core.errors import FacesiftError
from facesift.core.progress import PROGRESS
from facesift.core.records import Cause
from facesift.core.retry import DELAYS, GaveUpError

# Called once in each worker, and what it returns is called for every task. It must pickle.
MakeHandler = Callable[[], Callable[[Any], Any]]
Method = Literal["start", "work", "seconds_used", "progress"]  # of `Runner`
# Waits up to so many seconds, or for ever. It raises `TimeoutError` or `LostError`.
Answer = Callable[[float | None], Any]

_CLOCK_TIMEOUT_S = 5  # for a worker to say how long it has worked; one that is stuck cannot
_PROGRESS_EVERY_S, _PROGRESS_TIMEOUT_S = 3, 0.05
TASK_MEMORY_BYTES = 3 * 2**30


@dataclass(frozen=True)
class Failure:
    cause: Cause
    detail: str


DIED = Failure(
    Cause.WORKER_CRASH, "the worker process died, from a fault in a decoder or for lack of memory"
)


class LostError(Exception):
    def __init__(self, failure: Failure = DIED) -> None:
        self.failure = failure


class Worker(Protocol):
    """A `Runner` in another process. It can tell its `seconds_used` while it works."""

    def ask(self, method: Method, *arguments: Any) -> Answer: ...

    def kill(self) -> None:
        """From any thread. Whoever waits for an answer gets `LostError`."""


Executor = Callable[[], Worker]


def run_with_deadline(
    worker: Worker, task: Any, timeout_s: float, on_progress: Callable[[float], None]
) -> Any:
    """Time that the task spends waiting for S3 or Triton does not count."""
    answer, used_s = worker.ask("work", task), 0.0
    progress: Answer | None = None
    while used_s < timeout_s:
        wait_s = min(timeout_s - used_s, _PROGRESS_EVERY_S)
        try:
            return answer(wait_s)
        except TimeoutError:
            used_s += wait_s
        if used_s >= timeout_s:
            used_s = worker.ask("seconds_used")(_CLOCK_TIMEOUT_S)
        else:
            with suppress(TimeoutError):  # a worker that is busy in a library answers later
                on_progress((progress := progress or worker.ask("progress"))(_PROGRESS_TIMEOUT_S))
                progress = None
    raise TimeoutError


class Reply(NamedTuple):
    outcome: Any  # what the handler returned, a `FacesiftError` or a `Failure`
    retries: Counter[str]


class Runner:
    def __init__(
        self, make_handler: MakeHandler, task_memory: int | None = TASK_MEMORY_BYTES
    ) -> None:
        self._make_handler, self._task_memory = make_handler, task_memory
        self._began = _own_time()

    def start(self) -> Reply:
        return _reply(self._prepare)

    def work(self, task: Any) -> Reply:
        self._began, PROGRESS.reached_s = _own_time(), 0
        return _reply(lambda: self._handle(task))

    def seconds_used(self) -> float:
        """Of the present task's deadline, leaving out its waits for services."""
        return (_own_time() - self._began) / PROGRESS.deadlines

    def progress(self) -> float:
        return PROGRESS.share

    def _prepare(self) -> None:
        self._handle = self._make_handler()
        if self._task_memory and sys.platform == "linux":
            # Past this, allocation fails in this process, before the kernel picks any to kill.
            allowed = psutil.Process().memory_info().data + self._task_memory
            soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
            if soft == resource.RLIM_INFINITY or allowed < soft:
                resource.setrlimit(resource.RLIMIT_DATA, (allowed, hard))


def _reply(call: Callable[[], Any]) -> Reply:
    """Errors go back as plain values, since not every exception survives pickling."""
    try:
        outcome = call()
    except FacesiftError as error:
        outcome = error if isinstance(error, GaveUpError) else FacesiftError(str(error))
    except Exception as error:
        outcome = Failure(Cause.WORKER_CRASH, ascii(error))
    return Reply(outcome, DELAYS.take_retries())


def _own_time() -> float:
    return time.monotonic() - DELAYS.waited_s
