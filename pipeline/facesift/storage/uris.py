"""A `uri` is `s3://bucket/key`, or a local file's absolute path unless that is not text."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote_from_bytes, unquote_to_bytes

from facesift.core.errors import FacesiftError

_SCHEME, _S3 = "file://", "s3://"
FILE_PREFIX_DIGITS = 32


def checked_name(given: str | os.PathLike[str]) -> str:
    """Python can spell names that no file or object can have."""
    name = os.fspath(given)
    with suppress(UnicodeEncodeError):
        if b"\0" not in (name.encode() if is_s3(name) else os.fsencode(name)):
            return name
    raise FacesiftError(
        f"No file can be named {without_secrets(name)[:80]!r}, which has a null or a broken "
        "character; correct it."
    )


def path_to_uri(path: str) -> str:
    """Parquet holds only UTF-8, so any other name becomes a percent-encoded `file://` URI."""
    raw = os.fsencode(path)
    try:
        return raw.decode("utf-8")
    except UnicodeDecodeError:
        return _SCHEME + quote_from_bytes(raw)


def uri_to_path(uri: str) -> str:
    raw = unquote_to_bytes(uri.removeprefix(_SCHEME)) if uri.startswith(_SCHEME) else uri.encode()
    return os.fsdecode(raw)


def file_prefix(uri: str) -> str:
    """How the names of a video's own files start, so that an erasure can find them."""
    return hashlib.sha256(uri.encode()).hexdigest()[:FILE_PREFIX_DIGITS]


def itself_and_folders(place: str) -> Iterator[str]:
    """Nearest first. Each folder ends in a slash."""
    while place:
        yield place
        place = place[: place.rfind("/", 0, -1) + 1]


def is_s3(name: str) -> bool:
    return name[: len(_S3)].lower() == _S3


def split_s3_uri(uri: str) -> tuple[str, str]:
    """The key is as it is stored: `?`, `#`, `+` and `%` mean nothing special, as in the AWS CLI."""
    bucket, _, key = uri[len(_S3) :].partition("/")
    if ":" in bucket or "@" in bucket:
        raise FacesiftError(
            "An s3:// URI holds credentials or a port; write s3://BUCKET/KEY, and put those in the "
            "AWS settings."
        )
    return bucket, key


def s3_uri(bucket: str, key: str) -> str:
    return f"{_S3}{bucket}/{key}"


def without_secrets(url: str) -> str:
    """A pasted URL may carry a password or a signature."""
    return re.sub(r"(?<=://)[^?]*@", "", url).partition("?")[0]
