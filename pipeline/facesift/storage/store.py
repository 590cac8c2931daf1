"""A folder of whole files, such as a job's output, on this machine or in S3."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from facesift.core.errors import FacesiftError
from facesift.storage.files import replacing, sync_folder, writing_to
from facesift.storage.s3 import S3Store
from facesift.storage.uris import checked_name, is_s3, without_secrets

_WRITE_ATTEMPTS = 5


class Store(Protocol):
    """Names are relative, with `/` between their parts. Any other failure is a `FacesiftError`."""

    def location(self, name: str = "") -> str:
        """The path or URI, for people."""

    def names(self, folder: str, after: str = "") -> list[str]:
        """What is directly in it and sorts after `after`, in order. There may be no such folder."""

    def fingerprints(self, folder: str, after: str = "") -> dict[str, str]:
        """For the files among those names, a text that changes whenever their bytes do."""

    def exists(self, name: str) -> bool: ...

    def keeps_versions(self, name: str) -> bool:
        """Whether this file's bytes would be kept if it were deleted."""

    def read(self, name: str) -> bytes:
        """Raises `FileNotFoundError` if it is not there."""

    def write(self, name: str, data: bytes) -> None:
        """All of it or, after a kill or a failure, none."""

    def move(self, name: str, to: str) -> None:
        """Raises `FileNotFoundError` if it is not there. A kill may leave it in both places."""

    def delete(self, names: Sequence[str]) -> None:
        """One that has already gone is no error."""


def open_store(dest: str | os.PathLike[str], retry_s: float = 20) -> Store:
    name = checked_name(dest)
    if is_s3(name):
        return S3Store(name, retry_s)
    if "://" in name or not name:
        raise FacesiftError(
            f"Results go in a folder or under s3://BUCKET/PREFIX, not {without_secrets(name)!r}."
        )
    return LocalStore(name)


class LocalStore:
    def __init__(self, folder: str) -> None:
        with writing_to(Path(folder)):  # the working directory may have been deleted
            self._folder = Path(folder).absolute()

    def location(self, name: str = "") -> str:
        return str(self._folder / name)

    def names(self, folder: str, after: str = "") -> list[str]:
        try:
            return sorted(name for name in os.listdir(self._folder / folder) if name > after)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise self._unreadable(folder, error) from error

    def fingerprints(self, folder: str, after: str = "") -> dict[str, str]:
        """Of the bytes themselves, since a failing disk changes no file's time."""
        found = {}
        for name in self.names(folder, after):
            with suppress(FileNotFoundError, FacesiftError):
                found[name] = hashlib.sha256(self.read(f"{folder}/{name}")).hexdigest()
        return found

    def exists(self, name: str) -> bool:
        return os.path.lexists(self._folder / name)

    def keeps_versions(self, name: str) -> bool:
        return False

    def read(self, name: str) -> bytes:
        try:
            return (self._folder / name).read_bytes()
        except FileNotFoundError:
            raise
        except OSError as error:
            raise self._unreadable(name, error) from error

    def write(self, name: str, data: bytes) -> None:
        path = self._folder / name
        with writing_to(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
        for attempt in range(1, _WRITE_ATTEMPTS + 1):
            try:
                with replacing(path) as file:
                    file.write(data)
                return
            except FacesiftError as error:
                # An erasure deletes every draft, since it cannot know whose writer is dead.
                if attempt == _WRITE_ATTEMPTS or not isinstance(error.__cause__, FileNotFoundError):
                    raise

    def move(self, name: str, to: str) -> None:
        path = self._folder / to
        with writing_to(path.parent), suppress(FileNotFoundError):
            (self._folder / name).replace(path)
            sync_folder(path.parent)
            return
        raise FileNotFoundError(self.location(name))

    def delete(self, names: Sequence[str]) -> None:
        with writing_to(self._folder):
            for name in names:
                (self._folder / name).unlink(missing_ok=True)

    def _unreadable(self, name: str, error: OSError) -> FacesiftError:
        return FacesiftError(
            f"Cannot read {self.location(name)}: {error.strerror}. Restore access to it."
        )


def version_of(path: str | os.PathLike[str]) -> str:
    """Empty if the file cannot be seen."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_size}-{status.st_mtime_ns}"
