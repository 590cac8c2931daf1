"""Writing files so that a kill or a full disk never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from facesift.errors import FacesiftError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    # Readers pass over names that start with a dot.
    draft = path.with_name(f".{path.name}.tmp")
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
