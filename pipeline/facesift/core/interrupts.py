"""Holding back Ctrl-C and SIGTERM until the job has saved its work."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Interrupts:
    def __init__(self) -> None:
        self.received: list[int] = []
        self._previous: dict[int, Any] = {}

    def __bool__(self) -> bool:
        return bool(self.received)

    def arm(self) -> None:
        if threading.current_thread() is threading.main_thread():
            self._previous = {
                number: signal.signal(number, self._hold)
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
                if signal.getsignal(number) not in (signal.SIG_IGN, None)  # as under nohup
            }

    def release(self) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        if self.received:
            signal.raise_signal(self.received[0])

    def _hold(self, number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in self.received:
            self.received.clear()
            raise KeyboardInterrupt  # asked twice: a drain or an outage can take minutes
        self.received.append(number)


@contextmanager
def deferred_interrupts(*, armed: bool = True) -> Iterator[Interrupts]:
    """The first signal that was held is delivered again on the way out."""
    interrupts = Interrupts()
    if armed:
        interrupts.arm()
    try:
        yield interrupts
    finally:
        interrupts.release()
