"""Where a server keeps uploads until they are screened, and its notes of the jobs it accepted."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from facesift.core.errors import FacesiftError
from facesift.results.schema import UPLOADS_FOLDER
from facesift.results.waiting_jobs import (
    ANNOUNCED,
    IN_A_SPOOL,
    KEPT,
    NOTE,
    NOTICE,
    notice_of,
    was_withdrawn,
)
from facesift.storage.files import replacing, writing_to
from facesift.storage.store import Store
from facesift.storage.uploads import is_upload, spooled_path
from facesift.storage.uris import is_s3


class Spool:
    """One server owns it. Whatever a killed one had not accepted or finished is cleared away."""

    def __init__(self, folder: Path, output: Store, *, keeps_uploads: bool) -> None:
        self._output, self._keeps_uploads = output, keeps_uploads
        in_output = output.location(UPLOADS_FOLDER)
        self._is_in_output = os.path.realpath(folder) == os.path.realpath(in_output)
        with writing_to(folder):
            self.folder = folder.absolute()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not is_s3(in_output):  # a notice must not make it readable: it may become a spool
                Path(in_output).mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise FacesiftError(
                    f"Another server is using {folder}; give this one its own --spool."
                ) from None
            names = set(os.listdir(folder))
            if foreign := sorted(n for n in names - {"lost+found"} if not IN_A_SPOOL.fullmatch(n)):
                raise FacesiftError(
                    f"Uploads would go into {folder}, which holds other files ({foreign[0]}); "
                    "choose another --spool."
                )
            for name in filter(IN_A_SPOOL.fullmatch, names):
                marks = {name.partition(".")[0] + mark for mark in (NOTE, KEPT)}
                if not (marks & names or name.endswith(NOTICE)):  # a notice is another server's
                    (folder / name).unlink()

    def accepted(self) -> list[str]:
        """The URIs of the jobs that still wait, the oldest first."""
        notes = sorted(self.folder.glob(f"*{NOTE}"), key=os.path.getmtime)
        return [note.read_text(encoding="utf-8") for note in notes]

    def path(self, uri: str) -> Path:
        return spooled_path(self.folder, uri)

    def accept(self, uri: str) -> None:
        """From here on it survives a kill, or a loss of power."""
        if self.path(uri).exists():
            with writing_to(self.folder), self.path(uri).open("rb") as upload:
                os.fsync(upload.fileno())
        with replacing(self.path(uri).with_suffix(NOTE)) as note:
            note.write(uri.encode())
        if not self._is_in_output:
            with suppress(FacesiftError), writing_to(self.folder):  # an outage must refuse no job
                self._output.write(notice_of(uri), uri.encode())
                self.path(uri).with_suffix(ANNOUNCED).touch()

    def is_forgotten(self, uri: str) -> bool:
        """Whether `forget` has named this accepted upload."""
        if not is_upload(uri):
            return False
        was_shown = self._is_in_output or self.path(uri).with_suffix(ANNOUNCED).exists()
        return was_shown and was_withdrawn(self._output, uri)

    def finish(self, uri: str, *, has_row: bool) -> None:
        path = self.path(uri)
        with writing_to(self.folder):
            if is_kept := has_row and self._keeps_uploads and path.exists():
                path.with_suffix(KEPT).touch()
            # The note goes first: after a kill, one with no file would bury the row under "gone".
            path.with_suffix(NOTE).unlink(missing_ok=True)
            if not is_kept:
                path.unlink(missing_ok=True)

    def take_down_notice(self, uri: str) -> None:
        """After `finish`, or a kill between them would make the job pass for forgotten."""
        with suppress(OSError, FacesiftError):  # one that stays is outdone by the job's rows
            self.path(uri).with_suffix(ANNOUNCED).unlink()
            self._output.delete([notice_of(uri)])

    def close(self) -> None:
        os.close(self._lock)
