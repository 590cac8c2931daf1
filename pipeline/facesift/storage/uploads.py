"""Files that were sent over HTTP. Their `uri` is `upload://ID/NAME`, and they wait in a spool."""

import uuid
from pathlib import Path

from facesift.core.records import Video
from facesift.storage.store import version_of
from facesift.storage.uris import file_prefix, path_to_uri

_SCHEME = "upload://"
_LONGEST_NAME = 200


def new_upload_uri(name: str) -> str:
    name = name.replace("\\", "/").rpartition("/")[2][-_LONGEST_NAME:].replace("\0", "")
    return f"{_SCHEME}{uuid.uuid4().hex}/{name.encode(errors='replace').decode() or 'upload'}"


def is_upload(uri: str) -> bool:
    return uri.startswith(_SCHEME)


def spooled_path(spool: Path, uri: str) -> Path:
    """No part of it is the caller's to choose."""
    return spool / file_prefix(uri)


def where_stored(video: Video, spool: Path | None) -> Video:
    """The file that holds an upload's bytes. Any other video is returned as it is."""
    if spool is None or not is_upload(video.uri):
        return video
    path = spooled_path(spool, video.uri)
    return Video(path_to_uri(str(path)), version_of(path))
