"""Workers that many threads can hand tasks to. Each gets a future."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Generic, Protocol

from facesift.core.errors import FacesiftError
from facesift.executors.pool import ResultT, TaskT

_TICK_S = 5


class Polled(Protocol[TaskT, ResultT]):
    """A `Pool`, or a `Triage` over one. Other threads may call only `wake` and `progress`."""

    def submit(self, task: TaskT) -> None: ...

    def poll(self, wait_s: float) -> list[tuple[TaskT, ResultT]]: ...

    def wake(self) -> None: ...

    def progress(self) -> list[tuple[TaskT, float]]: ...


class Dispatcher(Generic[TaskT, ResultT]):
    def __init__(
        self, start: Callable[[], AbstractContextManager[Polled[TaskT, ResultT]]], if_closed: str
    ) -> None:
        """The workers `start` for the first task. `if_closed` is what a later caller is told."""
        self._start, self._if_closed = start, if_closed
        self._arrived: list[TaskT] = []
        self._answers: dict[int, Future[ResultT]] = {}  # by the id of the task
        self._workers: Polled[TaskT, ResultT] | None = None
        self._changed = threading.Condition()
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, task: TaskT) -> Future[ResultT]:
        with self._changed:
            if self._is_closed or not self._thread.is_alive():
                raise FacesiftError(self._if_closed)
            self._arrived.append(task)
            answer = self._answers[id(task)] = Future()
            self._wake()
        return answer

    def progress(self) -> list[tuple[TaskT, float]]:
        return self._workers.progress() if self._workers else []

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._wake()
        if self._thread is not threading.current_thread():
            self._thread.join()

    def _wake(self) -> None:
        self._changed.notify()
        if workers := self._workers:
            workers.wake()

    def _run(self) -> None:
        while not self._is_closed or self._answers:
            with self._changed:
                self._changed.wait_for(lambda: self._is_closed or self._arrived)
            error: Exception = FacesiftError(self._if_closed)
            try:
                with self._start() as self._workers:
                    self._serve(self._workers)
            except Exception as raised:  # the next call starts afresh: Triton may be back by then
                error = raised
            with self._changed:
                unanswered, self._answers, self._arrived = self._answers, {}, []
            for answer in unanswered.values():
                answer.set_exception(error)

    def _serve(self, workers: Polled[TaskT, ResultT]) -> None:
        while not self._is_closed:
            with self._changed:
                arrived, self._arrived = self._arrived, []
            for task in arrived:
                workers.submit(task)
            for task, outcome in workers.poll(_TICK_S):
                self._answers.pop(id(task)).set_result(outcome)
