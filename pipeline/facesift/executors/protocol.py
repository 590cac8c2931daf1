"""What an executor is: it gives workers, which run a task with a deadline and may die."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from facesift.core.records import Cause

# Called once in each worker, and what it returns is called for every task. It must pickle.
MakeHandler = Callable[[], Callable[[Any], Any]]
Method = Literal["start", "work", "seconds_used"]  # of `Runner`
# Waits up to so many seconds, or for ever. It raises `TimeoutError` or `LostError`.
Answer = Callable[[float | None], Any]

_CLOCK_TIMEOUT_S = 5  # for a worker to say how long it has worked; one that is stuck cannot
_LONGEST_WAIT_S = 3600  # the system's timers overflow long before a float does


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


def run_with_deadline(worker: Worker, task: Any, timeout_s: float) -> Any:
    """Time that the task spends waiting for S3 or Triton does not count."""
    answer, used_s = worker.ask("work", task), 0.0
    while used_s < timeout_s:
        wait_s = min(timeout_s - used_s, _LONGEST_WAIT_S)
        try:
            return answer(wait_s)
        except TimeoutError:
            used_s += wait_s
        if used_s >= timeout_s:
            used_s = worker.ask("seconds_used")(_CLOCK_TIMEOUT_S)
    raise TimeoutError
