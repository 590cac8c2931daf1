"""What runs inside each worker, whichever executor started it."""

import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import psutil

from facesift.core.errors import FacesiftError
from facesift.core.records import Cause
from facesift.core.retry import DELAYS, GaveUpError
from facesift.executors.protocol import Failure, MakeHandler

TASK_MEMORY_BYTES = 3 * 2**30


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
        self._began = _own_time()
        return _reply(lambda: self._handle(task))

    def seconds_used(self) -> float:
        """By the present task, leaving out its waits for services."""
        return _own_time() - self._began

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
