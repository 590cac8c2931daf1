"""Local files: opening a video, and writing so that a kill never leaves half a file."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from facesift.core.errors import (
    FacesiftError,
    GoneError,
    ReadFailedError,
    UnavailableError,
    UnreadableError,
)


def open_regular(path: str | os.PathLike[str]) -> BinaryIO:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise UnreadableError("not a regular file; save the stream to a file first")
        return open(path, "rb")
    except OSError as error:
        raise unavailable(error) from error


def unavailable(error: OSError) -> UnavailableError:
    if isinstance(error, FileNotFoundError):
        return GoneError()
    kind = UnavailableError if isinstance(error, PermissionError) else ReadFailedError
    return kind(f"cannot read the file ({error.strerror}); restore access and rerun")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    # Readers pass over names that start with a dot, and two writers must not share a draft.
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    with writing_to(path.parent):
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        folder = os.open(path.parent, os.O_RDONLY)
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
