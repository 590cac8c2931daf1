"""A pool that many threads can hand tasks to, and wait on."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Generic

from facesift.core.errors import FacesiftError
from facesift.core.records import Cause
from facesift.executors.pool import Pool, ResultT, TaskT
from facesift.executors.protocol import Failure

_TICK_S = 5


class Dispatcher(Generic[TaskT, ResultT]):
    """Nothing is stored, so nobody is blamed: a crash is tried once more, and then reported."""

    def __init__(
        self, open_pool: Callable[[], AbstractContextManager[Pool[TaskT, ResultT]]], if_closed: str
    ) -> None:
        """The pool is opened for the first task. `if_closed` is what a later caller is told."""
        self._open_pool, self._if_closed = open_pool, if_closed
        self._arrived: list[TaskT] = []
        self._answers: dict[int, Future[ResultT | Failure]] = {}  # by the id of the task
        self._pool: Pool[TaskT, ResultT] | None = None
        self._changed = threading.Condition()
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, task: TaskT) -> Future[ResultT | Failure]:
        with self._changed:
            if self._is_closed or not self._thread.is_alive():
                raise FacesiftError(self._if_closed)
            self._arrived.append(task)
            answer = self._answers[id(task)] = Future()
            self._wake()
        return answer

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._wake()
        if self._thread is not threading.current_thread():
            self._thread.join()

    def _wake(self) -> None:
        self._changed.notify()
        if pool := self._pool:
            pool.wake()

    def _run(self) -> None:
        while not self._is_closed or self._answers:
            with self._changed:
                self._changed.wait_for(lambda: self._is_closed or self._arrived)
            error: Exception = FacesiftError(self._if_closed)
            try:
                with self._open_pool() as self._pool:
                    self._serve(self._pool)
            except Exception as raised:  # the next call starts afresh: Triton may be back by then
                error = raised
            with self._changed:
                unanswered, self._answers, self._arrived = self._answers, {}, []
            for answer in unanswered.values():
                answer.set_exception(error)

    def _serve(self, pool: Pool[TaskT, ResultT]) -> None:
        retried: set[int] = set()
        while not self._is_closed:
            with self._changed:
                arrived, self._arrived = self._arrived, []
            for task in arrived:
                pool.submit(task)
            pool.keep_ready(1)
            for task, outcome in pool.poll(_TICK_S):
                has_crashed = isinstance(outcome, Failure) and outcome.cause is Cause.WORKER_CRASH
                if has_crashed and id(task) not in retried:
                    retried.add(id(task))
                    pool.submit(task)
                else:
                    retried.discard(id(task))
                    self._answers.pop(id(task)).set_result(outcome)
