"""Erasing videos from an output. `rewriting` says why nothing brings them back."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from facesift.core.errors import FacesiftError
from facesift.results import schema
from facesift.results.parts import read_named, read_parts
from facesift.results.rewriting import OvertakenError, Rewriter, change_erasure_mark, until_done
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


class Erasure:
    """Making one finds the videos, in every table, and changes nothing."""

    def __init__(self, store: Store, choose: Choose, named: Sequence[str] = ()) -> None:
        """The plain files of those `named` go even if no row is left to lead to them."""
        self._store, self._named, self._erased = store, named, Erased()
        self._clean: dict[str, set[str]] = {table: set() for table in schema.PER_VIDEO_TABLES}
        self.uris: set[str] = set()
        for table, clean in self._clean.items():
            for name, part in read_named(store, table, _URIS):
                if chosen := set(choose(part["uri"].unique().drop_null().to_pylist())):
                    self.uris |= chosen
                else:
                    clean.add(name)

    def carry_out(self) -> Erased:
        until_done(self._sweep)
        is_clean = False
        while not is_clean:
            change_erasure_mark(self._store)
            for folder in (*schema.PER_VIDEO_TABLES, *schema.PER_VIDEO_FILES):
                self._erased.drafts += self._delete(folder, is_draft)
            rows_before = self._erased.rows.total()
            until_done(self._sweep)
            is_clean = self._erased.rows.total() == rows_before
        # No one can tell whom a damaged file names.
        self._erased.files[schema.DAMAGED_FOLDER] = self._delete(
            schema.DAMAGED_FOLDER,
            lambda name: is_draft(name) or name.endswith(".parquet"),
        )
        return self._erased

    def _sweep(self) -> None:
        """In an order that a kill may cut: plain files are found through rows, so they go first,
        and a `videos` row goes before its faces."""
        rewriter = Rewriter(self._store)
        starts = set(map(file_prefix, self.uris.union(self._named)))
        for folder in schema.PER_VIDEO_FILES:
            self._erased.files[folder] += self._delete(
                folder, lambda name: name[:FILE_PREFIX_DIGITS] in starts
            )
        for table, clean in self._clean.items():
            for name, part in read_named(self._store, table, _URIS, set(clean)):
                if not self.uris.isdisjoint(part["uri"].unique().to_pylist()):
                    name = self._rewrite(rewriter, table, name)
                clean.add(name)

    def _rewrite(self, rewriter: Rewriter, table: str, name: str) -> str:
        ((_, part),) = read_parts(self._store, table, [name], None)
        if part is None:
            raise OvertakenError
        kept = part.filter(pa.array(uri not in self.uris for uri in part["uri"].to_pylist()))
        # Even with no row: SQL engines refuse a table that has no file.
        successor = rewriter.write(table, kept)
        self._store.delete([f"{table}/{name}"])
        self._erased.rows[table] += len(part) - len(kept)
        return successor

    def _delete(self, folder: str, is_unwanted: Callable[[str], bool]) -> int:
        names = [f"{folder}/{name}" for name in self._store.names(folder) if is_unwanted(name)]
        self._store.delete(names)
        return len(names)
