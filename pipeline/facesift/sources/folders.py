"""Finding the videos among local files and folders."""

import os
from collections.abc import Iterator, Sequence

from facesift.core.errors import FacesiftError
from facesift.core.records import Video
from facesift.media.signatures import HEAD_BYTES
from facesift.sources.selection import Choice, Selection
from facesift.storage.store import version_of
from facesift.storage.uris import path_to_uri, without_secrets


class FolderListing:
    """Lazily yields each video once, however many links or arguments lead to it."""

    def __init__(
        self,
        inputs: Sequence[str | os.PathLike[str]],
        unchecked: Sequence[str] = (),
        selection: Selection | None = None,
    ) -> None:
        """A missing input is an error, but a missing one of `unchecked` gets a row."""
        self._inputs = [*map(_checked, inputs), *map(os.path.realpath, unchecked)]
        self._seen_folders: set[str] = set()
        self._seen_files: set[str] = set()
        self._selection = selection or Selection()
        self.passed_over = self._selection.passed_over
        self.unlisted: dict[str, str] = {}  # folders that could not be read, and why

    def __iter__(self) -> Iterator[Video]:
        # Files first, so that one named outright is never also counted as passed over.
        for path in sorted(self._inputs, key=os.path.isdir):
            yield from self._walk(path) if os.path.isdir(path) else self._file(path)

    def _walk(self, root: str) -> Iterator[Video]:
        waiting = [root]
        while waiting:
            folder = waiting.pop()
            if folder in self._seen_folders:
                continue
            self._seen_folders.add(folder)
            try:
                with os.scandir(folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError as error:
                self.unlisted[path_to_uri(folder)] = str(error.strerror)
                continue
            subfolders = []
            for entry in entries:
                path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
                if path in self._seen_files or self._selection.is_left_out(path):
                    continue
                if _is_folder(entry):
                    subfolders.append(path)
                elif self._is_wanted(entry, path):
                    yield from self._file(path)
                else:
                    self._selection.pass_over(entry.name)
            waiting += reversed(subfolders)

    def _is_wanted(self, entry: os.DirEntry[str], path: str) -> bool:
        try:
            if not entry.is_file() and os.path.exists(path):
                return False  # a pipe, socket or device
            choice = self._selection.by_name(entry.name, lambda: entry.stat().st_size)
        except OSError:  # a link that leads nowhere stands for a video that has gone
            choice = self._selection.by_name(entry.name, lambda: 0)
        if choice is Choice.LOOK:
            video = Video(path_to_uri(path), version_of(path))
            was_screened = self._selection.was_screened(video)
            return was_screened or self._selection.by_content(entry.name, _head(path))
        return choice is Choice.TAKE

    def _file(self, path: str) -> Iterator[Video]:
        if path in self._seen_files:
            return
        self._seen_files.add(path)
        yield Video(path_to_uri(path), version_of(path))


def _checked(given: str | os.PathLike[str]) -> str:
    name = os.fspath(given)
    if "://" in name and not os.path.exists(name):
        raise FacesiftError(
            f"{without_secrets(name)} is a URL; give files, folders or s3://BUCKET/PREFIX."
        )
    try:
        os.stat(name)
    except OSError as error:
        raise FacesiftError(f"Cannot open {name!r}: {error.strerror}. Check the path.") from error
    return os.path.realpath(name)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """A folder's listing mostly says so, which saves asking about each file."""
    try:
        return entry.is_dir()
    except OSError:
        return False


def _head(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(HEAD_BYTES)
    except OSError:
        return b""
