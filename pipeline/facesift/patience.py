"""Waiting out a service that is down or busy, at no cost to a video's deadline."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from facesift.errors import FacesiftError

T = TypeVar("T")

DEFAULT_PATIENCE_S = 300.0
# A service that has never answered is more likely mistyped than restarting.
_FIRST_CONTACT_S = 5.0
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 10.0


class PassingError(Exception):
    """A service's fault that may clear. The message is the cause, in a few words."""


class OutOfPatienceError(FacesiftError):
    """One request has kept failing. If others succeed meanwhile, the job need not stop."""

    patience_s: float


class Delays:
    """What services have cost this process."""

    def __init__(self) -> None:
        self.retries: Counter[str] = Counter()
        # The seconds of finished waits, and when the present one began. Another thread reads it.
        self._waits: tuple[float, float | None] = (0.0, None)

    @property
    def waited_s(self) -> float:
        total, since = self._waits
        return total if since is None else total + time.monotonic() - since

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """For the thread that screens, while it can do nothing but wait for a service."""
        self._waits = self.waited_s, time.monotonic()
        try:
            yield
        finally:
            self._waits = self.waited_s, None

    def take_retries(self) -> Counter[str]:
        taken, self.retries = self.retries, Counter()
        return taken


DELAYS = Delays()


@dataclass
class Patience:
    """How long one service may keep failing before the job stops."""

    limit_s: float = DEFAULT_PATIENCE_S
    has_answered: bool = False

    def persist(self, attempt: Callable[[], T], service: str, where: str) -> T:
        limit_s = self.limit_s if self.has_answered else min(self.limit_s, _FIRST_CONTACT_S)
        started, pause_s = time.monotonic(), _SHORTEST_PAUSE_S
        while True:
            try:
                answer = attempt()
            except PassingError as error:
                left_s = started + limit_s - time.monotonic()
                if left_s <= 0:
                    given_up = OutOfPatienceError(
                        f"{service} at {where} kept failing for {limit_s:g} s ({error}); check it "
                        "and its address, then rerun. No video was blamed."
                    )
                    given_up.patience_s = limit_s
                    raise given_up from error
                DELAYS.retries[service.lower()] += 1
                # At random, so that a thousand workers do not all come back at once.
                time.sleep(min(left_s, pause_s * random.uniform(0.5, 1)))
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            else:
                self.has_answered = True
                return answer
