"""Keeping up with a table of an output, while other jobs, `compact` and `forget` change it."""

import logging
import threading
from collections.abc import Callable

import pyarrow as pa

from facesift.core.errors import FacesiftError
from facesift.results.parts import part_names, read_parts
from facesift.storage.store import Store

_REFRESH_S = 3

_log = logging.getLogger("facesift")


class Follower:
    """A rewritten file's successor is added before the file is removed, so no row is missed."""

    def __init__(
        self,
        store: Store,
        table: str,
        columns: pa.Schema,
        on_added: Callable[[pa.Table, str], None],
        on_removed: Callable[[set[str]], None],
    ) -> None:
        self._store, self._table, self._columns = store, table, columns
        self._on_added, self._on_removed = on_added, on_removed
        self._names: set[str] = set()
        self._refreshing, self._closed = threading.Lock(), threading.Event()
        self.problem: str | None = None  # why it is out of date

    def add(self, rows: pa.Table, name: str) -> None:
        """For a file that this process has just written, which need not be read."""
        self._on_added(rows, name)
        self._names.add(name)

    def refresh(self) -> None:
        with self._refreshing:
            known, listed = set(self._names), None
            while listed is None:
                listed = part_names(self._store, self._table)
                new = [name for name in listed if name not in self._names]
                for name, rows in read_parts(self._store, self._table, new, self._columns):
                    if rows is None:
                        listed = None  # its rows are in a file that is newer than our listing
                    else:
                        self.add(rows, name)
            if gone := known.difference(listed):
                self._on_removed(gone)
                self._names -= gone

    def start(self) -> None:
        threading.Thread(target=self._follow, daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def try_to_refresh(self) -> None:
        try:
            self.refresh()
            self.problem = None
        except FacesiftError as error:
            if self.problem != str(error):
                _log.error("%s", error)
            self.problem = str(error)

    def _follow(self) -> None:
        while not self._closed.wait(_REFRESH_S + len(self._names) / 1000):
            self.try_to_refresh()
