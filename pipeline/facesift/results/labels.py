"""What reviewers have said of videos. Entries are only ever added, each to the output at once."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal

import pyarrow as pa

from facesift.results import schema
from facesift.results.catalog import Catalog
from facesift.results.copies import content_of
from facesift.results.following import Follower
from facesift.results.rewriting import Rewriter
from facesift.storage.store import Store

Label = Literal["real", "fake"]
Agreed = Label | Literal["disputed"] | None  # what all the reviewers of a video say


class OutdatedError(Exception):
    """Somebody else has labelled the video meanwhile."""


class Action(StrEnum):
    LABEL = "label"
    SETTLE = "settle"  # a label that sets aside those before it, whoever gave them
    UNMARK = "unmark"
    NOTE = "note"
    UNDO = "undo"


@dataclass(frozen=True, kw_only=True)
class Entry:
    """Each field is a column of the table."""

    entry_id: str
    uri: str
    version: str
    sha256: str | None
    reviewer: str
    committed_at: datetime
    action: str
    label: Label | None = None
    drawn: str | None = None  # the list that it was given in: random or rank
    note: str | None = None
    undoes: str | None = None

    @property
    def is_blind(self) -> bool:
        return self.drawn == "random"


_COLUMNS = pa.schema(
    {each.name: pa.string() for each in fields(Entry)}
    | {"committed_at": pa.timestamp("us", "UTC")},
    schema.VIDEOS.metadata,
)


class History:
    """Of one version of a video, and of its copies."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = sorted(set(entries), key=attrgetter("committed_at", "entry_id"))
        self.undone = {entry.undoes for entry in self.entries}
        self.labels: dict[str, Entry] = {}  # those that stand, by reviewer
        self.notes: list[Entry] = []
        set_aside: dict[str, dict[str, Entry]] = {}  # by whoever settled last
        for entry in self.entries:
            if entry.entry_id in self.undone:
                continue
            if entry.action == Action.SETTLE:
                set_aside, self.labels = {entry.reviewer: self.labels}, {}
            if entry.action == Action.UNMARK:
                # Whoever takes back a settlement gives back the labels that it set aside.
                self.labels = set_aside.pop(entry.reviewer, {}) | self.labels
                self.labels.pop(entry.reviewer, None)
            elif entry.action == Action.NOTE:
                self.notes.append(entry)
            elif entry.label:
                own = self.labels.get(entry.reviewer)
                # To say the same again, with the score showing, takes nothing from a blind label.
                if not (own and own.is_blind and own.label == entry.label and not entry.is_blind):
                    self.labels[entry.reviewer] = entry

    @property
    def label(self) -> Agreed:
        given = {entry.label for entry in self.labels.values()}
        return "disputed" if len(given) > 1 else next(iter(given), None)

    @property
    def blind_label(self) -> Agreed:
        """None until somebody has labelled it in a sample, where its score is hidden."""
        return self.label if any(entry.is_blind for entry in self.labels.values()) else None

    @property
    def was_in_a_sample(self) -> bool:
        return any(e.is_blind and e.label and e.entry_id not in self.undone for e in self.entries)

    def was_corrected_after(self, moment: datetime) -> bool:
        then = History(entry for entry in self.entries if entry.committed_at <= moment)
        return then.blind_label not in (None, self.label)


class LabelLog:
    """It follows other servers on the same output, and `forget`."""

    def __init__(self, store: Store) -> None:
        self._changing, self._writing = threading.Lock(), threading.Lock()
        self._files: dict[str, list[Entry]] = {}
        # Readers take no lock, so a change replaces a tuple or the whole dict.
        self._by_video: dict[tuple[str, ...], tuple[Entry, ...]] = {}
        self._changes, self._histories_at = 0, lru_cache(1)(self._read_histories)
        self.follower = Follower(store, schema.LABELS_FOLDER, _COLUMNS, self._add, self._remove)

    def history(self, uri: str, version: str, sha256: str | None) -> History:
        known = self._by_video
        return History(e for key in _keys(uri, version, sha256) for e in known.get(key, ()))

    def of(self, row: Mapping[str, Any]) -> History:
        return self.history(row["uri"], row["version"], row["sha256"])

    def entries(self) -> list[Entry]:
        with self._changing:
            return [entry for entries in self._files.values() for entry in entries]

    def histories(self) -> list[History]:
        """Of each video that has any, once, the oldest first."""
        return self._histories_at(self._changes)

    def _read_histories(self, _changes: int) -> list[History]:
        videos = {(entry.uri, entry.version, entry.sha256) for entry in self.entries()}
        found = (self.history(*video) for video in videos)
        distinct = {tuple(history.entries): history for history in found if history.entries}
        return sorted(distinct.values(), key=lambda history: history.entries[0].committed_at)

    @property
    def disputes(self) -> int:
        return sum(history.label == "disputed" for history in self.histories())

    def by_result(self, catalog: Catalog) -> dict[str, Agreed]:
        """The label of each current row that has one."""
        entries = self.entries()
        rows = catalog.query(
            """SELECT result_id, uri, version, sha256 FROM videos
            WHERE uri IN (SELECT unnest(?::TEXT[])) OR content IN (SELECT unnest(?::TEXT[]))""",
            [entry.uri for entry in entries],
            [content_of(entry.uri, entry.version, entry.sha256) for entry in entries],
        )
        return {r["result_id"]: label for r in rows.to_pylist() if (label := self.of(r).label)}

    def save(self, entry: Entry, rewriter: Rewriter, *, having_seen: int | None = None) -> None:
        """It is in the output when this returns. An entry that is sent again is saved once.

        `rewriter` is from before the video's row was read, so that no erased name comes back.
        Raises `OutdatedError` if the video has more labels than the reviewer was `having_seen`.
        """
        with self._writing:
            earlier = self.history(entry.uri, entry.version, entry.sha256).entries
            if any(each.entry_id == entry.entry_id for each in earlier):
                return
            if having_seen is not None and sum(bool(each.label) for each in earlier) > having_seen:
                raise OutdatedError
            if earlier:  # the clock may have gone back
                after = earlier[-1].committed_at + timedelta(microseconds=1)
                entry = replace(entry, committed_at=max(entry.committed_at, after))
            rows = pa.Table.from_pylist([asdict(entry)], _COLUMNS)
            name = rewriter.write(schema.LABELS_FOLDER, rows, datetime.now(UTC))
            self.follower.add(rows, name)

    def _add(self, rows: pa.Table, name: str) -> None:
        entries = [Entry(**row) for row in rows.to_pylist()]
        with self._changing:
            self._files[name] = entries
            for key, own in _by_video(entries).items():
                self._by_video[key] = self._by_video.get(key, ()) + own
            self._changes += 1

    def _remove(self, names: set[str]) -> None:
        with self._changing:
            self._files = {name: each for name, each in self._files.items() if name not in names}
            self._by_video = _by_video(e for entries in self._files.values() for e in entries)
            self._changes += 1


def _keys(uri: str, version: str, sha256: str | None) -> list[tuple[str, ...]]:
    content = content_of(uri, version, sha256)
    return [(uri, version)] if content == uri else [(uri, version), (content,)]


def _by_video(entries: Iterable[Entry]) -> dict[tuple[str, ...], tuple[Entry, ...]]:
    found = defaultdict(list)
    for entry in entries:
        for key in _keys(entry.uri, entry.version, entry.sha256):
            found[key].append(entry)
    return {key: tuple(own) for key, own in found.items()}
