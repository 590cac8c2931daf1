"""Finding the videos among local files and folders."""

import os
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from facesift.errors import FacesiftError
from facesift.records import Video
from facesift.storage.local import version_of
from facesift.storage.uris import path_to_uri

VIDEO_EXTENSIONS = frozenset(
    f".{extension}"
    for family in (
        "mp4 m4v mov qt f4v lrv ismv 3gp 3gpp 3g2 3gp2",
        "mkv mk3d webm avi divx wmv asf wtv dvr-ms flv ogv ogm rm rmvb nut dav gif",
        "mpg mpeg mpe mpv m1v m2v m2p ts mts m2ts m2t trp vob vro mod tod mxf gxf dv dif",
        "y4m ivf h264 264 h265 265 hevc",
    )
    for extension in family.split()
)
# Longer than any extension: the end of a name such as "upload.3f9a1c77e2".
_LONGEST_EXTENSION = 10


class FolderListing:
    """Lazily yields each video once, however many links or arguments lead to it."""

    def __init__(self, inputs: Sequence[str | os.PathLike[str]]) -> None:
        self._inputs = [_checked(each) for each in inputs]
        self._seen_folders: set[str] = set()
        self._seen_files: set[str] = set()
        self.passed_over: Counter[str] = Counter()  # by extension
        self.unlisted: dict[str, str] = {}  # folders that could not be read, and why

    def leave_out(self, folders: Sequence[Path]) -> None:
        self._seen_folders.update(map(os.path.realpath, folders))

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
                if os.path.isdir(path):
                    subfolders.append(path)
                elif _may_be_video(entry.name) and not _is_special(path):
                    yield from self._file(path)
                elif path not in self._seen_files:
                    self.passed_over[_extension(entry.name) or "other"] += 1
            waiting += reversed(subfolders)

    def _file(self, path: str) -> Iterator[Video]:
        if path in self._seen_files:
            return
        self._seen_files.add(path)
        yield Video(path_to_uri(path), version_of(path))


def describe_passed_over(passed_over: Counter[str]) -> str:
    kinds = [f"{count:,} {kind}" for kind, count in passed_over.most_common(6)]
    kinds += ["..."] * (len(passed_over) > len(kinds))
    total = f"{passed_over.total():,} other {'file' if passed_over.total() == 1 else 'files'}"
    return f"{total} passed over" + (f": {', '.join(kinds)}" if kinds else "")


def _checked(given: str | os.PathLike[str]) -> str:
    name = os.fspath(given)
    if "://" in name and not os.path.exists(name):
        raise FacesiftError(f"{name} is a URL; give files or folders on this machine.")
    try:
        os.stat(name)
    except OSError as error:
        raise FacesiftError(f"Cannot open {name!r}: {error.strerror}. Check the path.") from error
    return os.path.realpath(name)


def _extension(name: str) -> str:
    """Empty for a name with none, such as "1700000000.123456" or "talk v1.2 final"."""
    extension = os.path.splitext(name.rstrip())[1].lower()
    letters = extension[1:]
    looks_real = letters.isalnum() and not letters.isdigit() and len(letters) < _LONGEST_EXTENSION
    return extension if looks_real or extension in VIDEO_EXTENSIONS else ""


def _may_be_video(name: str) -> bool:
    # macOS leaves ".DS_Store" in folders, and a "._clip.mp4" of metadata beside each clip.
    if name == ".DS_Store" or name.startswith("._"):
        return False
    return _extension(name) in VIDEO_EXTENSIONS or not _extension(name)


def _is_special(path: str) -> bool:
    """A pipe, socket or device. A dangling link is not: it stands for a video that has gone."""
    try:
        return not stat.S_ISREG(os.stat(path).st_mode)
    except OSError:
        return False
