"""Calls that may hang or crash, in a process that is replaced when they do."""

import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Generic, TypeVar

TaskT = TypeVar("TaskT")
ResultT = TypeVar("ResultT")

_START_TIMEOUT_S = 120


class LostError(Exception):
    """The call hung or took its process down."""


class Isolated(Generic[TaskT, ResultT]):
    """For a few dozen videos, which would be read before Ray had started."""

    def __init__(
        self, make_worker: Callable[[], Callable[[TaskT], ResultT]], timeout_s: float
    ) -> None:
        self._make_worker, self._timeout_s = make_worker, timeout_s
        self._running: tuple[BaseProcess, Connection] | None = None

    def __call__(self, task: TaskT) -> ResultT:
        try:
            pipe = self._running[1] if self._running else self._start()
            pipe.send(task)
            if pipe.poll(self._timeout_s):
                result: ResultT = pipe.recv()
                return result
            cause = f"it took over {self._timeout_s:g} s; try a longer --timeout"
        except (EOFError, OSError):
            cause = "the decoder crashed"
        self.close()
        raise LostError(cause)

    def close(self) -> None:
        running, self._running = self._running, None
        if running:
            running[0].kill()
            running[0].join()

    def _start(self) -> Connection:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(self._make_worker, theirs), daemon=True)
        with theirs:
            process.start()
        self._running = process, ours
        if not ours.poll(_START_TIMEOUT_S):
            raise EOFError
        ours.recv()  # so that starting does not count against the first task's deadline
        return ours


def _serve(make_worker: Callable[[], Callable[[Any], Any]], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    work = make_worker()
    pipe.send(None)
    while True:
        try:
            task = pipe.recv()
        except EOFError:
            return
        pipe.send(work(task))
