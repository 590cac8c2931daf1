"""A clock for workers that only the test moves, so that a slow machine passes no deadline."""

import os
import threading
import time
from functools import partial
from types import SimpleNamespace

from facesift.core import retry
from facesift.executors import protocol
from tests.support.commands import wait_for

TIMEOUT_S = 0.2  # to give the pool. In real time, it is how often the host looks at this clock.
_LEAP_S = 1000


class WorkersClock:
    """Its time is a file's length, which every process can read."""

    def __init__(self, folder):
        self._time, self._seen_waiting = folder / "clock", folder / "seen-waiting"
        self._time.touch()
        self._origin = time.monotonic()
        self.slow = None  # a task that has this text is past its deadline at once

    def timing(self, make_handler):
        """The same workers, on this clock."""
        return partial(self._start, make_handler)

    def pass_the_deadline(self):
        """While a worker waits for a service that is held up, until the host has seen the time."""
        self._be_seen_waiting()
        self._leap()
        self._be_seen_waiting()
        self._be_seen_waiting()  # the host asks again only if it has let the task go on

    def _be_seen_waiting(self):
        self._seen_waiting.unlink(missing_ok=True)
        wait_for(self._seen_waiting.exists)

    def _leap(self):
        os.truncate(self._time, self._time.stat().st_size + _LEAP_S)

    def _start(self, make_handler):
        origin, working = self._origin - self._time.stat().st_size, threading.current_thread()

        def monotonic():
            now = origin + self._time.stat().st_size
            if threading.current_thread() is not working and retry.DELAYS._waits[1] is not None:
                self._seen_waiting.touch()
            return now

        def handle(task):
            if self.slow and self.slow in repr(task):
                self._leap()
            return handler(task)

        protocol.time = retry.time = SimpleNamespace(monotonic=monotonic)
        handler = make_handler()
        return handle
