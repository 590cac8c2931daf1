"""A folder of whole files, such as a job's output."""

import os
from collections.abc import Sequence
from typing import Protocol

from facesift.errors import FacesiftError
from facesift.storage.local import LocalStore


class Store(Protocol):
    """Names are relative, with `/` between their parts. Any other failure is a `FacesiftError`."""

    def location(self, name: str = "") -> str:
        """The path or URI, for people."""

    def names(self, folder: str) -> list[str]:
        """What is directly in it, sorted. Empty if there is no such folder."""

    def read(self, name: str) -> bytes:
        """Raises `FileNotFoundError` if it is not there."""

    def write(self, name: str, data: bytes) -> None:
        """All of it or, after a kill or a failure, none."""

    def delete(self, names: Sequence[str]) -> None:
        """One that has already gone is no error."""


def open_store(dest: str | os.PathLike[str]) -> Store:
    name = os.fspath(dest)
    if "://" in name or not name:
        raise FacesiftError(f"--output must be a folder on this machine, not {name!r}.")
    return LocalStore(name)
