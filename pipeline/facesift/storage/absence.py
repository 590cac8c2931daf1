"""Telling a video that was deleted from one that cannot be seen from here."""

import os
from functools import lru_cache

from facesift.core.errors import GoneError, UnavailableError
from facesift.storage.aws import RefusedError
from facesift.storage.s3 import S3
from facesift.storage.uris import is_s3, path_to_uri, s3_uri, split_s3_uri, uri_to_path


class CannotTellError(Exception):
    def __init__(self, place: str, why: str) -> None:
        super().__init__(f"{place} ({why})")


class Absence:
    """Threads may share it."""

    def __init__(self, s3: S3) -> None:
        self._s3 = s3
        self._check_folder = lru_cache(maxsize=1024)(_check_in_use)

    def is_gone(self, uri: str) -> bool:
        """False for an upload, whose source was never kept. Raises `CannotTellError`."""
        if is_s3(uri):
            return self._is_object_gone(uri)
        path = uri_to_path(uri)
        return os.path.isabs(path) and self._is_file_gone(path)

    def _is_object_gone(self, uri: str) -> bool:
        bucket, key = split_s3_uri(uri)
        try:
            try:
                self._s3.version(uri)
            except GoneError:
                # A wrong endpoint or a missing bucket says 404 too, but gives no listing.
                first = next(self._s3.pages(uri, MaxKeys=1)).get("Contents", ())
                return all(entry["Key"] != key for entry in first)
        except (UnavailableError, RefusedError) as error:
            why = "the bucket is missing, or access is refused"
            raise CannotTellError(s3_uri(bucket, ""), why) from error
        return False

    def _is_file_gone(self, path: str) -> bool:
        folder = os.path.dirname(path)
        try:
            try:
                os.lstat(path)
            except FileNotFoundError:
                self._check_folder(folder)
                return True
        except OSError as error:
            raise CannotTellError(path_to_uri(folder), str(error.strerror)) from error
        return False


def _check_in_use(folder: str) -> None:
    """A disk that is not mounted leaves an empty folder, or none."""
    if not os.path.lexists(folder):
        while not os.path.lexists(os.path.dirname(folder)):
            folder = os.path.dirname(folder)
        raise CannotTellError(path_to_uri(folder), "no such folder; is its disk mounted?")
    if all(name.startswith(".") for name in os.listdir(folder)):
        raise CannotTellError(path_to_uri(folder), "an empty folder; is its disk mounted?")
