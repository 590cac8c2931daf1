"""A folder of whole files, such as a job's output."""

import os
from collections.abc import Sequence
from typing import Protocol

from facesift.core.errors import FacesiftError
from facesift.storage.local import LocalStore
from facesift.storage.s3 import S3Store
from facesift.storage.uris import checked_name, is_s3, without_secrets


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
