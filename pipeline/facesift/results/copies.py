"""The one rule for which videos are copies of each other: those with the same bytes."""

import re

import pyarrow as pa
import pyarrow.compute as pc

COPY_COLUMNS = ["uri", "version", "sha256"]
# Where an object was too large to hash, its size and ETag still tell its copies.
_OF_A_LARGE_OBJECT = re.compile(r"^[0-9]{8,}-[0-9a-f]{32}")


def content_of(uri: str, version: str, sha256: str | None) -> str:
    """What copies share, and nothing else does."""
    return sha256 or (version if _OF_A_LARGE_OBJECT.match(version) else uri)


def contents(rows: pa.Table) -> pa.ChunkedArray:
    """`content_of` each row."""
    if not rows["sha256"].null_count:
        return rows["sha256"]
    is_large = pc.match_substring_regex(rows["version"], _OF_A_LARGE_OBJECT.pattern)
    return pc.coalesce(rows["sha256"], pc.if_else(is_large, rows["version"], rows["uri"]))
