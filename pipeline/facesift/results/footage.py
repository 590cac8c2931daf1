"""Finding other edits of a video's footage, by the hashes that `core/footage.py` describes."""

import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.core.footage import MIRROR, RECORD, Bits, Records
from facesift.core.records import Indices
from facesift.results import schema
from facesift.results.copies import COPY_COLUMNS
from facesift.results.following import Follower, HeldRows
from facesift.storage.store import Store

_COLUMNS = schema.of_videos(*COPY_COLUMNS, "footage")
# In bits of 256. The more videos there are, the nearer the nearest stranger, so the radius shrinks.
_RADIUS, _RADIUS_UP_TO, _LESS_PER_DECADE = 56, 500, 5
_BEST, _FOR_ONE_HASH = 3, 6  # the best few hashes count, or the very best with a handicap
_LOOKED_AT = 1000  # videos with the nearest keys, whose other hashes are compared
_LOOKED_AT_IN_A_FAMILY = 20


@dataclass(frozen=True, kw_only=True)
class Match:
    uri: str
    version: str
    sha256: str | None
    distance: float
    mirrored: bool
    # The first and last of the hashed moments that they share: in it, and in the video sought.
    start_s: float
    end_s: float
    query_start_s: float
    query_end_s: float
    nearest_s: tuple[float, float]  # the two moments that are most alike, in that order


class Hashes:
    """Those of some rows, ready to search."""

    def __init__(self, rows: pa.Table) -> None:
        self.rows = rows
        column = rows["footage"].chunk(0) if rows["footage"].num_chunks == 1 else None
        column = rows["footage"].combine_chunks() if column is None else column
        _, offsets, data = column.buffers()
        starts = np.frombuffer(offsets, np.int32)[column.offset :][: len(column) + 1]
        self._starts = starts // RECORD.itemsize
        self._records = np.frombuffer(data or b"", RECORD, self._starts[-1])
        keys = self._starts[0] + np.flatnonzero(self._records["is_key"][self._starts[0] :])
        self._keys = np.ascontiguousarray(self._records["bits"][keys].T)
        self._owners = np.searchsorted(self._starts, keys, "right") - 1

    def __len__(self) -> int:
        return len(self._owners)

    def of(self, place: int) -> Records:
        return self._records[self._starts[place] : self._starts[place + 1]]

    def near(self, query: Records, radius: float, most: int = _LOOKED_AT) -> dict[int, Match]:
        """By place among the rows."""
        keys = query["bits"][query["is_key"]]
        if not len(keys) or not len(self._owners):
            return {}
        apart = _bits_apart(np.concatenate([keys, keys ^ MIRROR]), self._keys).min(axis=0)
        most = min(most, len(apart))
        places = np.unique(self._owners[np.argpartition(apart, most - 1)[:most]])
        sizes = self._starts[places + 1] - self._starts[places]
        firsts = np.cumsum(sizes) - sizes
        theirs = self._records[
            np.arange(sizes.sum()) + np.repeat(self._starts[places] - firsts, sizes)
        ]
        words = np.ascontiguousarray(theirs["bits"].T)
        apart = np.stack(
            [_bits_apart(query["bits"] ^ np.uint64(flip), words) for flip in (0, MIRROR)]
        )
        best = np.sort(np.minimum.reduceat(apart, firsts, axis=2), axis=1)[:, :_BEST]
        distances = np.minimum(best[:, 0] + _FOR_ONE_HASH, best.mean(axis=1))
        found = {}
        for at in np.flatnonzero(distances.min(axis=0) <= radius):
            own, side = slice(firsts[at], firsts[at] + sizes[at]), distances[:, at].argmin()
            asked, held = np.nonzero(apart[side, :, own] <= max(radius, distances[side, at]))
            times_s, query_times_s = theirs["time_s"][own][held], query["time_s"][asked]
            nearest = apart[side, :, own][asked, held].argmin()
            found[int(places[at])] = Match(
                **{name: self.rows[name][places[at]].as_py() for name in COPY_COLUMNS},
                distance=round(float(distances[side, at]), 1),
                mirrored=bool(side),
                start_s=round(float(times_s.min()), 2),
                end_s=round(float(times_s.max()), 2),
                query_start_s=round(float(query_times_s.min()), 2),
                query_end_s=round(float(query_times_s.max()), 2),
                nearest_s=(float(times_s[nearest]), float(query_times_s[nearest])),
            )
        return found

    def edits_of(self, place: int) -> dict[int, Match]:
        """By place, the others that match one of these rows."""
        near = self.near(self.of(place), radius_among(len(self.rows)), _LOOKED_AT_IN_A_FAMILY)
        return {other: match for other, match in near.items() if other != place}


def _bits_apart(few: Bits, words: Bits) -> NDArray[Any]:
    """[len(few), N], where `words` is [4, N]. Word by word, NumPy makes no large temporary."""
    apart = np.zeros((len(few), words.shape[1]), np.uint16)
    for total, one in zip(apart, few, strict=True):
        for word, column in zip(one, words, strict=True):
            total += np.bitwise_count(column ^ word)
    return apart


def radius_among(videos: int) -> float:
    return _RADIUS - _LESS_PER_DECADE * math.log10(max(1, videos / _RADIUS_UP_TO))


def unpacked(footage: bytes | None) -> Records:
    return np.frombuffer(footage or b"", RECORD)


class Footage:
    """The hashes of an output, which are read when they are first needed. Threads may share it.

    It has those of superseded rows too, so a match counts only if its version is the current one.
    """

    def __init__(self, store: Store, *, follows: bool = False) -> None:
        """With `follows` it keeps up with other jobs, until its follower is closed."""
        self._follows = follows
        self._held, self._lock = HeldRows(_COLUMNS), threading.Lock()
        self.follower = Follower(
            store, schema.VIDEOS_FOLDER, _COLUMNS, self._add, self._held.remove
        )
        self._is_read = False
        self._searchable: dict[int, Hashes] = {}  # by the id of a part

    def add(self, rows: pa.Table, name: str) -> None:
        """For a file that this process has just written."""
        if self._is_read:
            self.follower.add(rows, name)

    def search(self, query: Records) -> list[Match]:
        """The nearest first."""
        parts, known = self._parts(), self._searchable
        self._searchable = known = {
            id(p): known[id(p)] if id(p) in known else Hashes(p) for p in parts
        }
        videos = sum(map(len, parts))
        found = [
            match
            for hashes in known.values()
            for most in [
                max(_LOOKED_AT_IN_A_FAMILY, _LOOKED_AT * len(hashes.rows) // max(1, videos))
            ]
            for match in hashes.near(query, radius_among(videos), most).values()
        ]
        return sorted(found, key=lambda match: (match.distance, match.uri))

    def of(self, videos: Iterable[Mapping[str, Any]]) -> Hashes:
        """In the order of these rows. One that has none matches nothing."""
        wanted = schema.as_table(videos, *COPY_COLUMNS)
        held = pa.concat_tables(self._parts())
        held = held.filter(pc.is_in(held["uri"], wanted["uri"].combine_chunks()))
        places = pc.index_in(_versions(wanted), _versions(held).combine_chunks())
        return Hashes(wanted.append_column("footage", held["footage"].take(places)))

    def families(self, videos: Sequence[dict[str, Any]]) -> Indices:
        """For each, a number that it shares with all that a chain of matches leads to."""
        hashes, family = self.of(videos), np.arange(len(videos))
        for place in range(len(videos)):
            if edits := hashes.edits_of(place):
                family[np.isin(family, family[[*edits]])] = family[place]
        return family

    def _parts(self) -> list[pa.Table]:
        with self._lock:
            if not self._is_read:
                self.follower.refresh()
                self._is_read = True
                if self._follows:
                    self.follower.start()
        return self._held.parts

    def _add(self, rows: pa.Table, name: str) -> None:
        rows = rows.select(_COLUMNS.names)
        self._held.add(rows.filter(rows["footage"].is_valid()).combine_chunks(), name)


def _versions(rows: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(rows["uri"], rows["version"], "\0")
