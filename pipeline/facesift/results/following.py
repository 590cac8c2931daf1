"""Keeping up with a table of an output, while other jobs, `compact` and `forget` change it."""

import logging
import threading
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.errors import FacesiftError
from facesift.results.parts import part_names, read_parts
from facesift.storage.store import Store

_REFRESH_S = 3
_SMALL_PART_ROWS, _MOST_SMALL_PARTS = 10_000, 64  # each part costs every query a little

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


class HeldRows:
    """A follower's rows in memory, each with its `file`. A change replaces the list `parts`."""

    def __init__(self, columns: pa.Schema) -> None:
        self.parts: list[pa.Table] = []
        self._lock = threading.Lock()
        self.add(columns.empty_table(), "")

    def add(self, rows: pa.Table, name: str) -> None:
        file = pa.DictionaryArray.from_arrays(np.zeros(len(rows), np.int32), [name])
        with self._lock:
            parts = [*self.parts, rows.append_column("file", file)]
            if len(small := [p for p in parts if len(p) < _SMALL_PART_ROWS]) > _MOST_SMALL_PARTS:
                parts = [part for part in parts if len(part) >= _SMALL_PART_ROWS]
                parts.append(pa.concat_tables(small).combine_chunks())
            self.parts = parts

    def remove(self, names: set[str]) -> None:
        def without(part: pa.Table) -> pa.Table:
            is_gone = pc.is_in(part["file"], pa.array(names))
            return part.filter(pc.invert(is_gone)) if pc.any(is_gone).as_py() else part

        with self._lock:
            self.parts = [*map(without, self.parts)]
