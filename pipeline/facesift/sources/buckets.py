"""Finding the videos under an S3 prefix, a page at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain

from facesift.core.errors import FacesiftError
from facesift.core.records import Video
from facesift.sources.names import extension_of, may_be_video
from facesift.storage.aws import RefusedError
from facesift.storage.inputs import current_version
from facesift.storage.s3 import S3, object_version
from facesift.storage.uris import s3_uri, split_s3_uri


class BucketListing:
    """`uri` is a folder if there is one of that name, or else an object, or else a bare prefix."""

    def __init__(self, uri: str, s3: S3, passed_over: Counter[str]) -> None:
        self._s3, self._passed_over = s3, passed_over
        self._bucket, key = split_s3_uri(uri)
        self._named: list[Video] = []
        self._prefix: str | None = key
        self.is_left_out: Callable[[str], bool] = lambda _uri: False
        if key and not key.endswith("/"):
            uri = s3_uri(self._bucket, key)
            if version := current_version(uri, s3):
                self._named = [Video(uri, version)]
                self._prefix = None
            try:
                # "s3://b/2024" must not take in "s3://b/2024-private/".
                if self._has_any(f"{key}/"):
                    self._prefix = f"{key}/"
            except FacesiftError:
                if not self._named:  # an object can be read with no right to list its bucket
                    raise
        else:
            self._has_any(key)

    def __iter__(self) -> Iterator[Video]:
        listed = () if self._prefix is None else self._videos(self._prefix)
        return chain(self._named, listed)

    def _videos(self, prefix: str) -> Iterator[Video]:
        try:
            for page in self._s3.pages(s3_uri(self._bucket, prefix)):
                for entry in page.get("Contents", ()):
                    uri = s3_uri(self._bucket, entry["Key"])
                    if not self.is_left_out(uri) and is_wanted(uri, self._passed_over):
                        yield Video(uri, object_version(entry["Size"], entry["ETag"]))
        except RefusedError as error:
            raise self._unlistable(prefix, error) from error

    def _has_any(self, prefix: str) -> bool:
        try:
            return "Contents" in next(self._s3.pages(s3_uri(self._bucket, prefix), MaxKeys=1))
        except RefusedError as error:
            raise self._unlistable(prefix, error) from error

    def _unlistable(self, prefix: str, error: RefusedError) -> FacesiftError:
        return FacesiftError(
            f"Cannot list {s3_uri(self._bucket, prefix)} ({error.code}); check the bucket's name "
            "and your s3:ListBucket permission, or add --requester-pays if its owner asks for that."
        )


def is_wanted(uri: str, passed_over: Counter[str]) -> bool:
    """Counts what is not, unless it is only the marker that a console makes for a folder."""
    name = uri.rpartition("/")[2]
    if not name or name.endswith("_$folder$"):
        return False
    if not may_be_video(name):
        passed_over[extension_of(name) or "other"] += 1
    return may_be_video(name)
