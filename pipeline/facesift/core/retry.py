"""Waiting out a service that is down or busy, at no cost to a video's deadline."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from facesift.core.errors import FacesiftError

T = TypeVar("T")

DEFAULT_RETRY_S = 300.0
# A service that has never answered is more likely mistyped than restarting.
_FIRST_CONTACT_S = 5.0
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 10.0


class PassingError(Exception):
    """A service's fault that may clear. The message is the cause, in a few words."""


class GaveUpError(FacesiftError):
    """One request has kept failing. If others succeed meanwhile, the job need not stop."""

    limit_s: float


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
class Retry:
    """How long one service may keep failing before the job stops."""

    limit_s: float = DEFAULT_RETRY_S
    has_answered: bool = False

    def persist(self, attempt: Callable[[], T], service: str, where: str) -> T:
        import tenacity  # a local job never needs it

        limit_s = self.limit_s if self.has_answered else min(self.limit_s, _FIRST_CONTACT_S)
        backoff = tenacity.wait_random_exponential(_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S)
        attempts = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(PassingError),
            stop=tenacity.stop_after_delay(limit_s),
            wait=lambda state: max(
                0, min(backoff(state), limit_s - (state.seconds_since_start or 0))
            ),
            before_sleep=lambda _: DELAYS.retries.update([service.lower()]),
            reraise=True,
        )
        try:
            answer = attempts(attempt)
        except PassingError as error:
            given_up = GaveUpError(
                f"{service} at {where} kept failing for {limit_s:g} s ({error}); check it and its "
                "address, then rerun. No video was blamed."
            )
            given_up.limit_s = limit_s
            raise given_up from error
        self.has_answered = True
        return answer
