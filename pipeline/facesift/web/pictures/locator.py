"""Finding one video's rows in a table of millions, without reading all its files each time."""

import threading
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.results.parts import part_names, read_parts, time_in_name
from facesift.storage.store import Store


class Locator:
    """It learns which keys a file holds the first time that it has to look there."""

    def __init__(self, store: Store, table: str, key: str) -> None:
        self._store, self._table, self._key = store, table, key
        self._learning = threading.Lock()
        self._held: dict[str, NDArray[np.int64]] = {}  # by file, its keys' hashes in order

    def rows_with(self, value: str, near: datetime) -> Iterator[pa.Table]:
        """Of each file that has some.

        A commit's files bear its time, so until they are compacted the first guess is right.
        """
        tried: set[str] = set()
        while name := self._known(value, tried) or self._find(value, tried, near):
            tried.add(name)
            ((_, part),) = read_parts(self._store, self._table, [name], None)
            if part is not None:
                yield part.filter(pc.equal(part[self._key], value))

    def _known(self, value: str, tried: set[str]) -> str | None:
        untried = (each for each in [*self._held.items()] if each[0] not in tried)
        return next((name for name, keys in untried if _has(keys, value)), None)

    def _find(self, value: str, tried: set[str], near: datetime) -> str | None:
        def distance(name: str) -> timedelta:
            return abs((time_in_name(name) or near) - near)

        with self._learning:
            names = set(part_names(self._store, self._table))
            self._held = {name: keys for name, keys in self._held.items() if name in names}
            if known := self._known(value, tried):
                return known
            unread = sorted(names.difference(self._held), key=distance)
            column = pa.schema({self._key: pa.string()})
            for name, part in read_parts(self._store, self._table, unread, column):
                if part is not None:
                    keys = map(hash, part[self._key].unique().to_pylist())
                    self._held[name] = np.sort(np.fromiter(keys, np.int64))
                    if _has(self._held[name], value):
                        return name
        return None


def _has(keys: NDArray[np.int64], value: str) -> bool:
    return bool(keys.searchsorted(hash(value), "right") > keys.searchsorted(hash(value)))
