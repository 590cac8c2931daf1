"""Who did what, as JSON lines in `audit/`. Files are only ever added.

A line names a video only by its `result_id`, which is random. Once `forget` has erased the row,
that leads nowhere.
"""

import json
import logging
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from facesift.core.errors import FacesiftError
from facesift.results.schema import AUDIT_FOLDER
from facesift.storage.prefetch import prefetched
from facesift.storage.store import Store

_WRITE_EVERY_S = 2
_MOST_FROM_NOBODY = 100  # in one file; a flood of refusals must not fill the output

_log = logging.getLogger("facesift")


class AuditLog:
    """A server's. It writes on a thread of its own, and keeps lines through an outage."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock, self._closed = store, threading.Lock(), threading.Event()
        self._waiting: list[str] = []
        self._anonymous: Counter[str] = Counter()
        self._thread = threading.Thread(target=self._keep_writing, daemon=True)
        self._thread.start()

    def add(self, event: str, who: str | None, **about: Any) -> None:
        with self._lock:
            self._anonymous[event] += who is None
            if who is not None or self._anonymous[event] <= _MOST_FROM_NOBODY:
                self._waiting.append(_line(event, who, about))

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _keep_writing(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._closed.wait(_WRITE_EVERY_S)
            with self._lock:
                lines, counts = [*self._waiting], self._anonymous.copy()
            more = {event: count - _MOST_FROM_NOBODY for event, count in counts.items()}
            sums = [_line(event, None, {"count": n}) for event, n in more.items() if n > 0]
            try:
                _write(self._store, lines + sums)
            except FacesiftError as error:
                _log.error("The audit log is behind. %s", error)
                continue
            with self._lock:
                del self._waiting[: len(lines)]
                self._anonymous -= counts


def record(store: Store, event: str, who: str, **about: Any) -> None:
    """For a command, which has one thing to say."""
    _write(store, [_line(event, who, {"via": "command"} | about)])


def read_audit(store: Store) -> Iterator[dict[str, Any]]:
    """In the order that the files were written."""
    names = [f"{AUDIT_FOLDER}/{n}" for n in store.names(AUDIT_FOLDER) if n.endswith(".jsonl")]
    for data in prefetched(store.read, names):
        yield from map(json.loads, data.splitlines())


def _line(event: str, who: str | None, about: dict[str, Any]) -> str:
    return json.dumps({"time": datetime.now(UTC).isoformat(), "event": event, "who": who} | about)


def _write(store: Store, lines: list[str]) -> None:
    if lines:
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:8]}.jsonl"
        store.write(f"{AUDIT_FOLDER}/{name}", "".join(f"{line}\n" for line in lines).encode())
