"""What a folder of prepared crops holds. docs/reference/datasets.md describes it for users."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from facesift.core.errors import FacesiftError
from facesift_train.files import read_record

ABOUT, SAMPLES, INDEX, SHARDS = "dataset.json", "samples.parquet", "index", "shards"
FORMAT_VERSION = 1

STILL_SHORT_SIDE = 512
WHOLE_STILL = {"kind": "whole-still", "short_side": STILL_SHORT_SIDE}
WILDDEEPFAKE_CROP = {"kind": "wilddeepfake"}

# What a mask says of a face.
NO_MASK, GENUINE, FORGED, UNSURE = -1, 0, 1, 2

CROP_FIELDS = {
    "frame": pa.int32(),
    "face": pa.int8(),  # 0 is the frame's largest
    "offset": pa.int64(),
    "length": pa.int32(),
    "masked": pa.int8(),
    "confidence": pa.float32(),
    "detail": pa.float32(),  # source pixels for each pixel of the crop
    "points": pa.list_(pa.float32()),  # in the crop
}
INDEX_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "version": pa.string(),
        "video": pa.string(),  # the key, or for an archive one of its sequences
        "status": pa.string(),
        "cause": pa.string(),
        "shard": pa.string(),
        "crops": pa.list_(pa.struct(CROP_FIELDS)),
        "sha256": pa.string(),  # of a video, if it was hashed
    }
)
# Kept apart from the index, so that a corrected label or split needs nothing decoded again.
SAMPLES_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "label": pa.int8(),
        **dict.fromkeys(("split", "group", "method", "kind"), pa.string()),
    }
)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which pictures are taken: `frames` spread evenly, or else every `every`th."""

    frames: int | None = None
    every: int | None = None
    min_face: int | None = None
    find_faces: bool = True
    bursts: bool = False  # each crop is then a burst's frames, one below the other


@dataclass(frozen=True, kw_only=True)
class About:
    name: str
    credits: list[str]
    terms: str
    crop: dict[str, Any]
    selection: Selection
    expected: int | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    finished: bool = False
    format_version: int = FORMAT_VERSION


def read_about(folder: Path) -> About:
    if not (folder / ABOUT).is_file():
        raise FacesiftError(
            f"{folder} holds no prepared crops; run `facesift-train prepare` first."
        )
    return read_record(folder / ABOUT, About, FORMAT_VERSION)


def index_parts(folder: Path) -> list[Path]:
    return sorted((folder / INDEX).glob("[0-9]*.parquet"))


def read_index(folder: Path) -> pa.Table:
    """For each key, the rows of the last part that has it."""
    tables, seen = [INDEX_SCHEMA.empty_table()], set[str]()
    for path in reversed(index_parts(folder)):
        part = read_table(path)
        keys = part["key"].to_pylist()
        tables.append(part.filter(pa.array([key not in seen for key in keys], pa.bool_())))
        seen.update(keys)
    return pa.concat_tables(tables, promote_options="permissive").cast(INDEX_SCHEMA)


def read_table(path: Path) -> pa.Table:
    try:
        with path.open("rb") as file:
            return pq.ParquetFile(file).read(use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise FacesiftError(
            f"Cannot read {path} ({error}); remove it and prepare again."
        ) from error
