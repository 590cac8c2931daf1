"""A copy of a stream for a worker to read. If its process is killed, the next one deletes it."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from facesift.core.errors import FacesiftError

_PREFIX, _NAME = "facesift-", "copy-being-checked"


@contextmanager
def scratch_copy(stream: IO[bytes]) -> Iterator[Path]:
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
