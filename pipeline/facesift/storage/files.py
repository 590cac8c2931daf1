"""Local files: opening a video, copying a stream, and writing whole files or none."""

import errno
import fcntl
import os
import re
import shutil
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from facesift.core.errors import (
    FacesiftError,
    GoneError,
    ReadFailedError,
    UnavailableError,
    UnreadableError,
)

# Without O_PATH, a folder that may be entered but not listed cannot be opened.
_AS_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_PREFIX, _NAME = "facesift-", "copy-being-checked"


def open_regular(path: str | os.PathLike[str], *, follows_links: bool = True) -> BinaryIO:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise UnreadableError("not a regular file; save the stream to a file first")
        return open(path, "rb", opener=None if follows_links else _open_through_no_link)
    except OSError as error:
        if not follows_links and error.errno in (errno.ELOOP, errno.ENOTDIR):
            raise UnavailableError("its path now leads through a link; name it again") from error
        raise unavailable(error) from error


def _open_through_no_link(path: str, flags: int) -> int:
    """A step at a time from the root, so that no swap can come between a check and its use."""
    *folders, name = Path(path).parts
    with ExitStack() as stack:
        parent = None
        for folder in folders:
            parent = os.open(folder, _AS_FOLDER, dir_fd=parent)
            stack.callback(os.close, parent)
        return os.open(name, flags | os.O_NOFOLLOW, dir_fd=parent)


def has_link(path: str) -> bool:
    """Whether this absolute path leads through one just now."""
    return any(map(os.path.islink, [Path(path), *Path(path).parents]))


def unavailable(error: OSError) -> UnavailableError:
    if isinstance(error, FileNotFoundError):
        return GoneError()
    kind = UnavailableError if isinstance(error, PermissionError) else ReadFailedError
    return kind(f"cannot read the file ({error.strerror}); restore access and rerun")


def draft_name() -> str:
    """Readers pass over names that start with a dot, and two writers must not share a draft."""
    return f".{uuid.uuid4().hex}.tmp"


def is_draft(name: str) -> bool:
    """Ours, and not a user's. In format 1 it was named after the file."""
    return bool(re.fullmatch(r"\.[0-9a-fT-]+(\.parquet)?\.tmp", name))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(draft_name())
    with writing_to(path.parent):
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        sync_folder(path.parent)


def check_page_name(path: Path, option: str) -> None:
    """Before any work. No video is overwritten by a slip."""
    if path.suffix.lower() not in (".html", ".htm") or os.path.isdir(path):
        raise FacesiftError(f"{option} must name a file that ends in .html, not {path}.")
    if not os.path.isdir(path.parent) or not os.access(path.parent, os.W_OK):
        raise FacesiftError(
            f"Cannot write to {path.parent}; give {option} a file in a folder on this machine."
        )


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FacesiftError(
            f"Cannot write to {folder}: {error.strerror or error}. "
            "Put that right or choose another --output, then rerun."
        ) from error


@contextmanager
def scratch_copy(stream: IO[bytes]) -> Iterator[Path]:
    """For a worker to read. If this process is killed, the next one deletes it."""
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=_PREFIX))
            _lock(folder, stack)  # before there is a file by which it could be found
            with (path := Path(folder, _NAME)).open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        except OSError as error:
            raise FacesiftError(
                f"Cannot copy the file to the temporary folder ({error}); give its path, free some "
                "space there or set TMPDIR."
            ) from error
        yield path


def delete_abandoned_copies() -> None:
    """A lock ends with its process, so a folder that can be locked is nobody's."""
    with suppress(OSError):  # there may be no temporary folder
        for path in list(Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_NAME}")):
            with suppress(OSError), ExitStack() as stack:
                os.unlink(_NAME, dir_fd=_lock(path.parent, stack))
                path.parent.rmdir()


def _lock(folder: str | Path, stack: ExitStack) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    stack.callback(os.close, descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return descriptor
