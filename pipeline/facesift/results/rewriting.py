"""Copying stored rows into a new file, without bringing back any that were erased meanwhile.

There is no lock. A rewriter notes the erasure mark before it reads, writes a draft, and moves that
into place only if the mark is unchanged. `forget` erases, changes the mark, deletes all drafts and
looks again. So a stale copy meets a changed mark, or loses its draft, or is found by that look.
"""

import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import pyarrow as pa

from facesift.results import schema
from facesift.results.parts import OvertakenError, encode_part, part_names, time_in_name
from facesift.storage.files import draft_name
from facesift.storage.store import Store

T = TypeVar("T")


def until_done(work: Callable[[], T]) -> T:
    while True:
        with suppress(OvertakenError):
            return work()


def erasure_mark(store: Store) -> bytes:
    """When it changes, whoever holds rows in memory must drop them and read afresh."""
    return store.read(schema.ERASURE_MARK) if store.exists(schema.ERASURE_MARK) else b""


def change_erasure_mark(store: Store) -> None:
    store.write(schema.ERASURE_MARK, uuid.uuid4().hex.encode())


class Rewriter:
    """Make it before reading the rows that it is to write."""

    def __init__(self, store: Store) -> None:
        self._store, self._mark = store, erasure_mark(store)
        self._stamps: dict[str, datetime] = {}

    @property
    def is_overtaken(self) -> bool:
        return erasure_mark(self._store) != self._mark

    def write(self, table: str, rows: pa.Table, stamp: datetime | None = None) -> str:
        """Returns the file's name. Raises `OvertakenError`.

        A file that replaces none may have its own `stamp`, which saves a listing.
        """
        name, data = encode_part(table, stamp or self._stamp(table), rows)
        draft, path = f"{table}/{draft_name()}", f"{table}/{name}"
        self._store.write(draft, data)
        if not self.is_overtaken:
            with suppress(FileNotFoundError):
                self._store.move(draft, path)
                if not self.is_overtaken:  # S3 may finish a copy whose source has just gone
                    return name
        self._store.delete([path, draft])
        raise OvertakenError

    def _stamp(self, table: str) -> datetime:
        """New files sort last, so a reader that lists meanwhile meets the old or the new."""
        if table not in self._stamps:
            newest = filter(None, map(time_in_name, part_names(self._store, table)[-1:]))
            self._stamps[table] = max([datetime.now(UTC), *newest]) + timedelta(seconds=1)
        return self._stamps[table]
