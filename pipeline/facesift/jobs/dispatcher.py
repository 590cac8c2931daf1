"""A pool that many threads can hand tasks to, and wait on."""

import threading
from concurrent.futures import Future

from facesift.core.errors import FacesiftError
from facesift.core.records import Cause, HealthCheck, Result, Task
from facesift.executors.pool import Pool
from facesift.executors.protocol import Failure
from facesift.jobs.triage import Results
from facesift.jobs.workers import Workers

_TICK_S = 5
_CLOSED = "This Detector is closed, or came through a fork; make another."


class Dispatcher:
    """Nothing is stored, so nobody is blamed: a crash is tried once more, and then reported."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._arrived: list[Task | HealthCheck] = []
        self._answers: dict[int, Future[Results]] = {}  # by the id of the task
        self._pool: Pool[Task | HealthCheck, Results] | None = None
        self._changed = threading.Condition()
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, task: Task | HealthCheck) -> Future[Results]:
        with self._changed:
            if self._is_closed or not self._thread.is_alive():
                raise FacesiftError(_CLOSED)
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
            error: Exception = FacesiftError(_CLOSED)
            try:
                with self._workers.pool() as self._pool:
                    self._serve(self._pool)
            except Exception as raised:  # the next call starts afresh: Triton may be back by then
                error = raised
            with self._changed:
                unanswered, self._answers, self._arrived = self._answers, {}, []
            for answer in unanswered.values():
                answer.set_exception(error)

    def _serve(self, pool: Pool[Task | HealthCheck, Results]) -> None:
        retried: set[int] = set()
        while not self._is_closed:
            with self._changed:
                arrived, self._arrived = self._arrived, []
            for task in arrived:
                pool.submit(task)
            pool.keep_ready(1)
            for task, outcome in pool.poll(_TICK_S):
                if isinstance(outcome, Failure):
                    if outcome.cause is Cause.WORKER_CRASH and id(task) not in retried:
                        retried.add(id(task))
                        pool.submit(task)
                        continue
                    failure = Result.failure(outcome.cause, outcome.detail)
                    outcome = dict.fromkeys(task.models if isinstance(task, Task) else (), failure)
                retried.discard(id(task))
                self._answers.pop(id(task)).set_result(outcome)
