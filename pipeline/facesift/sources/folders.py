"""Finding the videos among local files and folders."""

import os
import stat
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from facesift.core.errors import FacesiftError
from facesift.core.records import Video
from facesift.sources.names import extension_of, may_be_video
from facesift.storage.local import version_of
from facesift.storage.uris import path_to_uri, without_secrets


class FolderListing:
    """Lazily yields each video once, however many links or arguments lead to it."""

    def __init__(
        self, inputs: Sequence[str | os.PathLike[str]], unchecked: Sequence[str] = ()
    ) -> None:
        """A missing input is an error, but a missing one of `unchecked` gets a row."""
        self._inputs = [*map(_checked, inputs), *map(os.path.realpath, unchecked)]
        self._seen_folders: set[str] = set()
        self._seen_files: set[str] = set()
        self.passed_over: Counter[str] = Counter()  # by extension
        self.unlisted: dict[str, str] = {}  # folders that could not be read, and why
        self.is_left_out: Callable[[str], bool] = lambda _path: False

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
                if self.is_left_out(path):
                    continue
                if os.path.isdir(path):
                    subfolders.append(path)
                elif may_be_video(entry.name) and not _is_special(path):
                    yield from self._file(path)
                elif path not in self._seen_files:
                    self.passed_over[extension_of(entry.name) or "other"] += 1
            waiting += reversed(subfolders)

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


def _is_special(path: str) -> bool:
    """A pipe, socket or device. A dangling link is not: it stands for a video that has gone."""
    try:
        return not stat.S_ISREG(os.stat(path).st_mode)
    except OSError:
        return False
