"""The bytes of the very version of a video that a row names, and their SHA-256."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from facesift.core.errors import ChangedError, UnavailableError
from facesift.core.records import Video
from facesift.core.retry import DELAYS, Retry
from facesift.storage.files import has_link, open_regular, unavailable
from facesift.storage.s3 import S3
from facesift.storage.s3_file import S3File
from facesift.storage.store import version_of
from facesift.storage.uris import is_s3, uri_to_path

# For commands that somebody is waiting for.
INTERACTIVE_RETRY_S = 20
_S3 = S3(Retry(INTERACTIVE_RETRY_S))
# Screening reads little of a long film, and reading all of one must not cost it its deadline.
_LARGEST_BYTES = 2 * 2**30
_CHUNK_BYTES = 2**18


def current_version(uri: str, s3: S3 = _S3) -> str:
    """Empty if the video has gone or is forbidden."""
    try:
        return s3.version(uri) if is_s3(uri) else version_of(uri_to_path(uri))
    except UnavailableError:
        return ""


def version_now(video: Video, s3: S3) -> str:
    """`current_version`, which tells nothing of a file behind a link that may not be followed."""
    is_barred = not (video.follows_links or is_s3(video.uri)) and has_link(uri_to_path(video.uri))
    return "" if is_barred else current_version(video.uri, s3)


def other_version(video: Video, s3: S3) -> str:
    """The version that has replaced this one, if any has."""
    version = version_now(video, s3)
    return "" if version == video.version else version


def is_readable_here(video: Video) -> bool:
    """Whether this is a local file that this machine can read, in that version."""
    if is_s3(video.uri) or not video.version:
        return False
    return current_version(video.uri) == video.version and os.access(
        uri_to_path(video.uri), os.R_OK
    )


@contextmanager
def open_input(video: Video, s3: S3 = _S3) -> Iterator[BinaryIO]:
    """Raises `UnavailableError` if that version cannot be read, or is replaced meanwhile."""
    if is_s3(video.uri):
        if not video.version:
            with DELAYS.waiting():
                s3.version(video.uri)  # for the cause
            raise ChangedError
        yield cast(BinaryIO, S3File(s3, video))
        return
    with open_regular(uri_to_path(video.uri), follows_links=video.follows_links) as file:
        _check_unchanged(video)
        try:
            yield file
        finally:
            _check_unchanged(video)


def _check_unchanged(video: Video) -> None:
    if current_version(video.uri) != video.version:
        raise ChangedError


def sha256_of(file: BinaryIO | S3File) -> str | None:
    """None for a file too large to be read for this alone. It is left at its start."""
    if isinstance(file, S3File) and not file.is_fetched_whole:
        return file.stored_sha256()
    try:
        size, digest = file.seek(0, os.SEEK_END), hashlib.sha256()
        file.seek(0)
        if size > _LARGEST_BYTES:
            return None
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
        file.seek(0)
    except OSError as error:
        raise unavailable(error) from error
    return digest.hexdigest()
