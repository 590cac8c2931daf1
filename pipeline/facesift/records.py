"""The plain values that the stages hand to each other."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Image = NDArray[np.uint8]  # RGB, [height, width, 3]
    Floats = NDArray[np.floating[Any]]
    Indices = NDArray[np.intp]
else:  # importing NumPy would be a third of the time of `facesift --help`
    Image = Floats = Indices = Any


class Status(StrEnum):
    SCORED = "scored"
    NO_FACE = "no_face"
    UNREADABLE = "unreadable"
    TOO_LARGE = "too_large"
    TIMEOUT = "timeout"
    CRASHED = "crashed"
    UNAVAILABLE = "unavailable"

    @property
    def is_screened(self) -> bool:
        return self in (Status.SCORED, Status.NO_FACE)


@dataclass(frozen=True)
class Video:
    """One version of one input. The version is empty if the listing could not see the file."""

    uri: str
    version: str


@dataclass(frozen=True)
class Task:
    video: Video
    models: tuple[str, ...]  # the hashes of those that have yet to score it


@dataclass(frozen=True)
class Frame:
    """A picture as a player shows it, and when, in seconds from the first picture."""

    time_s: float
    image: Image
    index: int  # among the video's pictures; -1 if it was found without counting them


@dataclass(frozen=True)
class Face:
    box: Floats  # left, top, right, bottom
    points: Floats  # [5, 2]
    confidence: float


class ScoredFace(NamedTuple):
    """A tuple, because the driver unpacks tens of thousands a second."""

    time_s: float
    track: int
    box: list[float]
    score: float


@dataclass(frozen=True, kw_only=True)
class Result:
    """What one model made of one video."""

    status: Status
    detail: str | None = None
    score: float | None = None
    partial: bool = False
    frames_sampled: int = 0
    frames_scored: int = 0
    faces_dropped: int = 0
    peak_score: float | None = None
    peak_track: int | None = None
    peak_start_s: float | None = None
    peak_end_s: float | None = None
    peak_faces: int | None = None
    tracks: int = 0
    face_px: float | None = None
    covered_s: float | None = None
    longest_gap_s: float | None = None
    duration_s: float | None = None
    width: int | None = None
    height: int | None = None
    decode_s: float | None = None
    detect_s: float | None = None
    score_s: float | None = None
    faces: list[ScoredFace] = field(default_factory=list)
