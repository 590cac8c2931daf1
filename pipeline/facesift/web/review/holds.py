"""Who has which video open, so that nobody is handed it too. A page renews its hold as it polls."""

import threading
import time
from collections.abc import Iterable

from facesift.results.catalog import Row
from facesift.results.copies import COPY_COLUMNS, content_of

_HELD_S = 90  # a browser lets a hidden tab poll once a minute
_ROLL_CALL_S = 4  # after a restart, for the pages that are open to say what they have


class Holds:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        # By reviewer and browser tab: a content, and until when.
        self._held: dict[tuple[str, str], tuple[str, float]] = {}
        self._knows_all_at = time.monotonic() + _ROLL_CALL_S

    def others_on(self, row: Row, reviewer: str) -> list[str]:
        wanted, now = _content(row), time.monotonic()
        with self._lock:
            self._held = {tab: hold for tab, hold in self._held.items() if hold[1] > now}
            names = {name for (name, _), (held, _) in self._held.items() if held == wanted}
        return sorted(names - {reviewer})

    def hold(self, row: Row, reviewer: str, tab: str) -> None:
        """In place of that tab's one before."""
        with self._lock:
            self._held[reviewer, tab] = _content(row), time.monotonic() + _HELD_S

    def release(self, reviewer: str) -> None:
        with self._lock:
            self._held = {tab: hold for tab, hold in self._held.items() if tab[0] != reviewer}

    def take(self, rows: Iterable[Row], reviewer: str, tab: str) -> Row | None:
        """The first that is free."""
        time.sleep(max(0, self._knows_all_at - time.monotonic()))
        with self._lock:
            row = next((row for row in rows if not self.others_on(row, reviewer)), None)
            if row:
                self.hold(row, reviewer, tab)
            return row


def _content(row: Row) -> str:
    return content_of(*(row[name] for name in COPY_COLUMNS))
