"""The bytes of the very version of a video that a row names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from facesift.errors import UnavailableError
from facesift.files import open_regular
from facesift.records import Video
from facesift.storage.local import version_of
from facesift.storage.uris import uri_to_path


def current_version(uri: str) -> str:
    """Empty if the video has gone or is forbidden."""
    return version_of(uri_to_path(uri))


@contextmanager
def open_input(video: Video) -> Iterator[BinaryIO]:
    """Raises `UnavailableError` if that version cannot be read, or is replaced meanwhile."""
    with open_regular(uri_to_path(video.uri)) as file:
        _check_unchanged(video)
        try:
            yield file
        finally:
            _check_unchanged(video)


def _check_unchanged(video: Video) -> None:
    if current_version(video.uri) != video.version:
        raise UnavailableError("the file has changed since it was listed; rerun to screen it")
