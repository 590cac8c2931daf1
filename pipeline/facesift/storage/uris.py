"""A local file's `uri` is its absolute path, unless that is not text."""

import os
from urllib.parse import quote_from_bytes, unquote_to_bytes

_SCHEME = "file://"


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
