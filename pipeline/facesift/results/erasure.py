"""Erasing videos from an output. `rewriting` says why nothing brings them back."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.errors import FacesiftError
from facesift.core.records import Video
from facesift.results import schema
from facesift.results.copies import COPY_COLUMNS, content_of, contents
from facesift.results.parts import OvertakenError, batches, read_named, read_parts, read_table
from facesift.results.rewriting import Rewriter, change_erasure_mark, until_done
from facesift.results.waiting_jobs import waiting_uris
from facesift.storage.absence import Absence, CannotTellError
from facesift.storage.files import is_draft
from facesift.storage.prefetch import prefetched
from facesift.storage.s3 import S3
from facesift.storage.store import Store
from facesift.storage.uris import (
    FILE_PREFIX_DIGITS,
    file_prefix,
    is_s3,
    itself_and_folders,
    path_to_uri,
    s3_uri,
    split_s3_uri,
    uri_to_path,
)

_URIS = schema.of_videos("uri")
_COPIES = schema.of_videos(*COPY_COLUMNS, "committed_at")
_LABELS = pa.schema(dict.fromkeys([*COPY_COLUMNS, "reviewer", "label", "note"], pa.string()))

Choose = Callable[[list[str]], Iterable[str]]


class Named:
    """Chooses the videos that are named, and those in the folders that are."""

    def __init__(self, names: Sequence[str]) -> None:
        self.unmatched = dict.fromkeys(names)
        self._names: defaultdict[str, list[str]] = defaultdict(list)
        for name in names:
            for place in _meanings(name):
                for form in {place, place.removesuffix("/") + "/"}:
                    self._names[form].append(name)

    @property
    def uris(self) -> list[str]:
        return list(map(path_to_uri, self._names))

    def __call__(self, uris: list[str]) -> Iterator[str]:
        for uri in uris:
            for place in itself_and_folders(uri_to_path(uri)):
                if place in self._names:
                    for name in self._names[place]:
                        self.unmatched.pop(name, None)
                    yield uri


def _meanings(name: str) -> set[str]:
    if not name.rpartition("://")[2].strip():
        raise FacesiftError(
            f"{name!r} names nothing; give a video, a folder or s3://BUCKET/PREFIX."
        )
    if is_s3(name):
        return {s3_uri(*split_s3_uri(name))}
    path = uri_to_path(path_to_uri(name))
    # A link may have been made, or changed, since the video was screened.
    return {path} if "://" in path else {os.path.realpath(path), os.path.abspath(path)}


class Missing:
    """Chooses the videos whose source is certainly gone."""

    def __init__(self, s3: S3) -> None:
        self.doubts: Counter[str] = Counter()  # videos that were left, by place and why
        self._absence = Absence(s3)
        self._is_gone: dict[str, bool] = {}

    def __call__(self, uris: list[str]) -> Iterator[str]:
        new = [uri for uri in uris if uri not in self._is_gone]
        looks = (prefetched if any(map(is_s3, new)) else map)(self._look, new)
        for uri, found in zip(new, looks, strict=True):
            self._is_gone[uri] = found is True
            if isinstance(found, str):
                self.doubts[found] += 1
        return filter(self._is_gone.__getitem__, uris)

    def _look(self, uri: str) -> bool | str:
        try:
            return self._absence.is_gone(uri)
        except CannotTellError as doubt:
            return str(doubt)


@dataclass
class Erased:
    rows: Counter[str] = field(default_factory=Counter)  # by table
    files: Counter[str] = field(default_factory=Counter)  # by folder
    drafts: int = 0


def _content(row: dict[str, Any]) -> str:
    return content_of(row["uri"], row.get("version") or "", row.get("sha256"))


class Erasure:
    """Making one finds the videos, in every table, and changes nothing."""

    def __init__(self, store: Store, choose: Choose, named: Sequence[str] = ()) -> None:
        """The plain files of those `named` go even if no row is left to lead to them."""
        self._store, self._erased = store, Erased()
        self._keeps_notes = isinstance(choose, Missing)
        self.resumes = store.exists(schema.ERASURE_UNDER_WAY)  # one that was killed, perhaps
        files = (name for folder in schema.PER_VIDEO_FILES for name in store.names(folder))
        starts = {name[:FILE_PREFIX_DIGITS] for name in files}
        with_files = [uri for uri in named if file_prefix(uri) in starts]
        self._clean: dict[str, set[str]] = {table: set() for table in schema.PER_VIDEO_TABLES}
        self.uris = set(choose([*with_files, *waiting_uris(store)]))
        for table, clean in self._clean.items():
            for name, part in read_named(store, table, _URIS):
                if chosen := set(choose(part["uri"].unique().drop_null().to_pylist())):
                    self.uris |= chosen
                else:
                    clean.add(name)

    def labels(self) -> list[dict[str, Any]]:
        """The entries that reviewers have made under these videos' names."""
        parts = read_table(self._store, schema.LABELS_FOLDER, _LABELS) if self.uris else ()
        return [row for part in parts for row in part.to_pylist() if row["uri"] in self.uris]

    def copies(self) -> dict[str, list[Video]]:
        """The videos that stay and have the same bytes as one that goes, the newest first, by
        `content_of` them. Labels count, since a killed erasure may have left nothing else."""
        if not self.uris:
            return {}
        going = pa.array(self.uris, pa.string())
        erased = set(map(_content, self.labels()))
        for part in self._videos():
            erased.update(contents(part.filter(pc.is_in(part["uri"], going))).to_pylist())
        wanted, rows = pa.array(erased, pa.string()), []
        for part in self._videos():
            rows += part.filter(pc.is_in(contents(part), wanted)).to_pylist()
        found = defaultdict(list)
        for row in sorted(rows, key=itemgetter("committed_at"), reverse=True):
            if row["uri"] not in self.uris:
                found[_content(row)].append(Video(row["uri"], row["version"]))
        return dict(found)

    def heir_of(self, entry: dict[str, Any], copies: dict[str, list[Video]]) -> Video | None:
        """The copy under whose name it stays. A note may tell of the very video that was named."""
        if entry.get("note") and not self._keeps_notes:
            return None
        return next(iter(copies.get(_content(entry), ())), None)

    def damaged_files(self) -> list[str]:
        """They go with any video, since no one can tell whom a damaged file names."""
        names = self._store.names(schema.DAMAGED_FOLDER) if self.uris or self.resumes else ()
        return [name for name in names if is_draft(name) or name.endswith(".parquet")]

    def carry_out(self) -> Erased:
        if not (self.uris or self.resumes):
            return self._erased
        # Or a rerun after the last row has gone could not be told from a mistyped name.
        self._store.write(schema.ERASURE_UNDER_WAY, b"")
        until_done(self._sweep)
        is_clean = False
        while not is_clean:
            change_erasure_mark(self._store)
            for folder in (*schema.PER_VIDEO_TABLES, *schema.PER_VIDEO_FILES):
                self._erased.drafts += self._delete(folder, is_draft)
            rows_before = self._erased.rows.total()
            until_done(self._sweep)
            is_clean = self._erased.rows.total() == rows_before
        damaged = self.damaged_files()
        self._store.delete([f"{schema.DAMAGED_FOLDER}/{name}" for name in damaged])
        self._erased.files[schema.DAMAGED_FOLDER] = len(damaged)
        self._store.delete([schema.ERASURE_UNDER_WAY])
        return self._erased

    def _videos(self) -> Iterator[pa.Table]:
        return batches(read_table(self._store, schema.VIDEOS_FOLDER, _COPIES), _COPIES)

    def _sweep(self) -> None:
        """In an order that a kill may cut: plain files are found through rows, so they go first,
        and a `videos` row goes before its faces."""
        rewriter = Rewriter(self._store)
        copies = cache(self.copies)  # read after the rewriter is made, so no erased one is chosen
        starts = set(map(file_prefix, self.uris))
        for folder in schema.PER_VIDEO_FILES:
            self._erased.files[folder] += self._delete(
                folder, lambda name: name[:FILE_PREFIX_DIGITS] in starts
            )
        for table, clean in self._clean.items():
            for name, part in read_named(self._store, table, _URIS, set(clean)):
                if not self.uris.isdisjoint(part["uri"].unique().to_pylist()):
                    name = self._rewrite(rewriter, table, name, copies)
                clean.add(name)

    def _rewrite(
        self,
        rewriter: Rewriter,
        table: str,
        name: str,
        copies: Callable[[], dict[str, list[Video]]],
    ) -> str:
        ((_, part),) = read_parts(self._store, table, [name], None)
        if part is None:
            raise OvertakenError
        if table == schema.LABELS_FOLDER:
            rows = [self._handed_on(row, copies()) for row in part.to_pylist()]
            part = pa.Table.from_pylist(rows, part.schema)
        kept = part.filter(pa.array(uri not in self.uris for uri in part["uri"].to_pylist()))
        # Even with no row: SQL engines refuse a table that has no file.
        successor = rewriter.write(table, kept)
        self._store.delete([f"{table}/{name}"])
        self._erased.rows[table] += len(part) - len(kept)
        return successor

    def _handed_on(self, label: dict[str, Any], copies: dict[str, list[Video]]) -> dict[str, Any]:
        """A label is about bytes, so it stays while they do, under a name that stays."""
        if label["uri"] in self.uris and (heir := self.heir_of(label, copies)):
            return label | {"uri": heir.uri, "version": heir.version}
        return label

    def _delete(self, folder: str, is_unwanted: Callable[[str], bool]) -> int:
        names = [f"{folder}/{name}" for name in self._store.names(folder) if is_unwanted(name)]
        self._store.delete(names)
        return len(names)
