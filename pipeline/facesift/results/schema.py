"""The folders of an output, and its tables. docs/reference/results.md explains each column."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import MISSING, fields
from typing import Any, get_args

import pyarrow as pa

from facesift.core.records import Result

FORMAT_VERSION = 4
FORMAT_KEY = b"facesift.format_version"
VIDEOS_FOLDER, FACES_FOLDER, EMBEDDINGS_FOLDER = "videos", "faces", "track_embeddings"
CARDS_FOLDER, CALIBRATIONS_FOLDER, DAMAGED_FOLDER = "models", "calibrations", "damaged"
OUTBOX_FOLDER, UPLOADS_FOLDER = "outbox", "uploads"
LIST_COLUMNS_FOLDER, INDEX_FOLDER = "list_columns", "videos_index"
LABELS_FOLDER, SAMPLES_FOLDER, LEARNED_FOLDER = "review_labels", "review_samples", "learned"
KEYS_FOLDER, SESSIONS_FOLDER, AUDIT_FOLDER = "keys", "sessions", "audit"
ERASURE_MARK = f"{VIDEOS_FOLDER}/_erased"
ERASURE_UNDER_WAY = f"{VIDEOS_FOLDER}/_erasing"

# `forget` erases from these and nothing else, so all that is kept of a video must be in one.
# Files written by `parts.write_part`, with a string column `uri`. `videos` must stay the first.
PER_VIDEO_TABLES = (
    *(VIDEOS_FOLDER, FACES_FOLDER, EMBEDDINGS_FOLDER),
    *(LIST_COLUMNS_FOLDER, INDEX_FOLDER, OUTBOX_FOLDER, LABELS_FOLDER, SAMPLES_FOLDER),
)
# Files of any kind, directly in the folder, named `uris.file_prefix(uri)` + anything.
PER_VIDEO_FILES: tuple[str, ...] = (UPLOADS_FOLDER,)
FOLDERS = (
    *(*PER_VIDEO_TABLES, *PER_VIDEO_FILES, CARDS_FOLDER, CALIBRATIONS_FOLDER, DAMAGED_FOLDER),
    *(KEYS_FOLDER, SESSIONS_FOLDER, AUDIT_FOLDER),
)

# Of a video's rows for one model and settings, the current one is last by time, and then by id.
RULE_COLUMNS = ("uri", "model_hash", "settings_id", "committed_at", "result_id")
FEW_TEXTS = pa.dictionary(pa.int32(), pa.string())
_FEW = {"model", "model_hash", "settings_id", "settings", "status", "detail", "facesift_version"}
_FEW |= {"doubt", "peak_flaw"}

_METADATA = {FORMAT_KEY: str(FORMAT_VERSION)}

_ARROW_TYPES = {bool: pa.bool_(), int: pa.int32(), float: pa.float64(), str: pa.string()}
_ARROW_TYPES |= {bytes: pa.binary()}
_KEYS = dict.fromkeys(
    ("result_id", "uri", "version", "model", "model_hash", "settings_id"), pa.string()
) | {"committed_at": pa.timestamp("us", "UTC")}
_OF_THE_JOB = {"settings": pa.string(), "timeout_s": pa.float64(), "facesift_version": pa.string()}


def _videos_columns() -> Iterator[tuple[str, pa.DataType]]:
    yield from _KEYS.items()
    for each in fields(Result):
        if each.name == "decode_s":  # where they have always been, for those who read CSV by place
            yield from _OF_THE_JOB.items()
        if each.default_factory is MISSING:
            kind: Any = (*get_args(each.type), each.type)[0]
            yield each.name, next(t for plain, t in _ARROW_TYPES.items() if issubclass(kind, plain))


VIDEOS = pa.schema(list(_videos_columns()), _METADATA)
VERDICT = pa.schema(
    dict.fromkeys(("verdict", "reason", "explanation"), pa.string())
    | {"threshold": pa.float64(), "threshold_from": pa.string()}
)
SHARED = [each for each in VIDEOS if each.name != "footage"]  # hashes of faces stay in here
EXPORTED = pa.schema(
    [*SHARED, ("flagged", pa.bool_()), ("copies", pa.int64()), *VERDICT], _METADATA
)

BOX_COLUMNS = ("x1", "y1", "x2", "y2")
FACES = pa.schema(
    {
        "result_id": pa.string(),
        "uri": pa.string(),
        "model": pa.string(),
        "time_s": pa.float64(),
        "track": pa.int32(),
        **dict.fromkeys(BOX_COLUMNS, pa.float32()),
        "score": pa.float64(),
        "points": pa.list_(pa.float32()),
        "motion_score": pa.float64(),
        "flaw": pa.string(),
        "fading": pa.float32(),
        "closer_look": pa.bool_(),
    },
    _METADATA,
)

EMBEDDINGS = pa.schema(
    {
        "result_id": pa.string(),
        "uri": pa.string(),
        "model": pa.string(),
        "track": pa.int32(),
        "embedding": pa.list_(pa.float32()),
    },
    _METADATA,
)

# What the API's rows and webhooks have beside an export's.
FOR_CASES = pa.schema(
    dict.fromkeys(
        ("submitted_by", "reference", "metadata", "review_url", "matches_fake"), pa.string()
    )
)
OUTBOX = pa.schema(
    [*SHARED, ("flagged", pa.bool_()), *VERDICT, *FOR_CASES, ("receiver", pa.string())]
)

TABLES = {VIDEOS_FOLDER: VIDEOS, FACES_FOLDER: FACES, EMBEDDINGS_FOLDER: EMBEDDINGS}


def of_videos(*names: str) -> pa.Schema:
    """Some of its columns, once each."""
    return pa.schema({name: VIDEOS.field(name).type for name in names})


def as_table(rows: Iterable[Mapping[str, Any]], *names: str) -> pa.Table:
    return pa.Table.from_pylist(list(rows), of_videos(*names))


def compactly(names: Iterable[str]) -> pa.Schema:
    """Likewise, and those with few values as dictionaries."""
    return pa.schema(
        {name: FEW_TEXTS if name in _FEW else VIDEOS.field(name).type for name in names}
    )
