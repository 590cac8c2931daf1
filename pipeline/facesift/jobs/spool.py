"""Where a server keeps uploads until they are screened, and its notes of the jobs it accepted."""

import fcntl
import os
import re
from pathlib import Path

from facesift.core.errors import FacesiftError
from facesift.storage.files import replacing, writing_to
from facesift.storage.uploads import spooled_path

_NOTE, _KEPT = ".job", ".kept"
_OURS = re.compile(r"[0-9a-f]{32}(\.job|\.kept)?|\.[0-9a-f]{32}\.tmp")


class Spool:
    """One server owns it. Whatever a killed one had not accepted or finished is cleared away."""

    def __init__(self, folder: Path, *, keeps_uploads: bool) -> None:
        self._keeps_uploads = keeps_uploads
        with writing_to(folder):
            self.folder = folder.absolute()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise FacesiftError(
                    f"Another server is using {folder}; give this one its own --spool."
                ) from None
            names = set(os.listdir(folder))
            if foreign := sorted(n for n in names - {"lost+found"} if not _OURS.fullmatch(n)):
                raise FacesiftError(
                    f"Uploads would go into {folder}, which holds other files ({foreign[0]}); "
                    "choose another --spool."
                )
            for name in filter(_OURS.fullmatch, names):
                if not {name.partition(".")[0] + mark for mark in (_NOTE, _KEPT)} & names:
                    (folder / name).unlink()

    def accepted(self) -> list[str]:
        """The URIs of the jobs that are still owed, the oldest first."""
        notes = sorted(self.folder.glob(f"*{_NOTE}"), key=os.path.getmtime)
        return [note.read_text(encoding="utf-8") for note in notes]

    def path(self, uri: str) -> Path:
        return spooled_path(self.folder, uri)

    def accept(self, uri: str) -> None:
        """From here on it survives a kill, or a loss of power."""
        if self.path(uri).exists():
            with writing_to(self.folder), self.path(uri).open("rb") as upload:
                os.fsync(upload.fileno())
        with replacing(self.path(uri).with_suffix(_NOTE)) as note:
            note.write(uri.encode())

    def finish(self, uri: str, *, has_row: bool) -> None:
        path = self.path(uri)
        with writing_to(self.folder):
            if is_kept := has_row and self._keeps_uploads and path.exists():
                path.with_suffix(_KEPT).touch()
            # The note goes first: after a kill, one with no file would bury the row under "gone".
            path.with_suffix(_NOTE).unlink(missing_ok=True)
            if not is_kept:
                path.unlink(missing_ok=True)

    def close(self) -> None:
        os.close(self._lock)
