"""Finding the videos under an S3 prefix, a page at a time."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from facesift.core.errors import FacesiftError
from facesift.core.records import Video
from facesift.media.signatures import HEAD_BYTES
from facesift.sources.selection import Choice, Selection
from facesift.storage.aws import RefusedError
from facesift.storage.inputs import current_version
from facesift.storage.prefetch import prefetched
from facesift.storage.s3 import S3, object_version
from facesift.storage.uris import s3_uri, split_s3_uri


class BucketListing:
    """`uri` is a folder if there is one of that name, or else an object, or else a bare prefix."""

    def __init__(self, uri: str, s3: S3, selection: Selection) -> None:
        self._s3, self._selection = s3, selection
        self._bucket, key = split_s3_uri(uri)
        self._named: list[Video] = []
        self._prefix: str | None = key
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
                listed = (
                    Video(
                        s3_uri(self._bucket, each["Key"]),
                        object_version(each["Size"], each["ETag"]),
                    )
                    for each in page.get("Contents", ())
                )
                yield from wanted_objects(listed, self._selection, self._s3, in_bulk=True)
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


def wanted_objects(
    objects: Iterable[Video], selection: Selection, s3: S3, *, in_bulk: bool
) -> Iterator[Video]:
    """Counts the rest, but for the markers that a console makes for folders."""
    doubtful = {}
    for video in objects:
        name = _name_of(video.uri)
        if not name or name.endswith("_$folder$") or selection.is_left_out(video.uri):
            continue
        choice = selection.by_name(name, partial(_size_of, video), in_bucket=in_bulk)
        if choice is Choice.TAKE:
            yield video
        elif choice is Choice.PASS_OVER:
            selection.pass_over(name)
        elif selection.was_screened(video):
            yield video
        else:
            doubtful[video.uri] = video
    heads = prefetched(lambda uri: _head(doubtful[uri], s3), doubtful)
    for head, video in zip(heads, doubtful.values(), strict=True):
        if selection.by_content(_name_of(video.uri), head):
            yield video
        else:
            selection.pass_over(_name_of(video.uri))


def _name_of(uri: str) -> str:
    return uri.rpartition("/")[2]


def _size_of(video: Video) -> int:
    return int(video.version.partition("-")[0] or 0)


def _head(video: Video, s3: S3) -> bytes:
    """Empty for an object that is archived, forbidden or gone."""
    if video.version.startswith("0-"):
        return b""
    try:
        return bytes(s3.get(video.uri, Range=f"bytes=0-{HEAD_BYTES - 1}")["Body"])
    except RefusedError:
        return b""
