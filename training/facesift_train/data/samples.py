"""What every dataset reader returns."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from facesift.evaluation.labels import FAKE as FAKE
from facesift.evaluation.labels import REAL as REAL

STILL_EXTENSIONS = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"})
NON_COMMERCIAL = "for non-commercial research only, under the dataset's own agreement"


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"


class Kind(StrEnum):
    VIDEO = "video"
    STILL = "still"
    ARCHIVE = "archive"  # of face sequences, each of which counts as a video


@dataclass(frozen=True, kw_only=True)
class Sample:
    key: str  # the whole relative path, because file names repeat
    path: Path
    label: int
    split: Split
    group: str  # the source video, shared with everything forged from it
    method: str = ""
    kind: Kind = Kind.VIDEO
    mask: Path | None = None
    cut_close: bool = False  # a still that shows one face, and less around it than the crop does


@dataclass(frozen=True, kw_only=True)
class Dataset:
    name: str
    credits: list[str]
    terms: str
    samples: list[Sample]
    expected: int | None = None  # videos in a whole download
    left_out: dict[str, int] = field(default_factory=dict)  # how many, by reason
