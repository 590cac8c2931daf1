"""The plain values that the stages hand to each other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Image = NDArray[np.uint8]  # RGB, [height, width, 3]
    Crops = NDArray[np.uint8]  # RGB, [N, 384, 384, 3]
    Batch = NDArray[Any]  # [N, ...], of whatever a model takes
    Floats = NDArray[np.floating[Any]]
    Indices = NDArray[np.intp]
else:  # importing NumPy would be a third of the time of `facesift --help`
    Image = Crops = Batch = Floats = Indices = Any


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


class Fault(StrEnum):
    """Whose failure it is."""

    VIDEO = "video"
    MODEL = "model"  # one model's, on one video
    ACCESS = "access"
    MACHINE = "machine"
    PASSING = "passing"


class Cause(StrEnum):
    """Why a row has no score. Decisions go by this, and never by the words of `detail`."""

    status: Status
    fault: Fault

    UNDECODABLE = "undecodable", Status.UNREADABLE, Fault.VIDEO
    OVER_LIMIT = "over_limit", Status.TOO_LARGE, Fault.VIDEO
    OUT_OF_MEMORY = "out_of_memory", Status.TOO_LARGE, Fault.VIDEO
    TIMEOUT = "timeout", Status.TIMEOUT, Fault.VIDEO
    WORKER_CRASH = "worker_crash", Status.CRASHED, Fault.VIDEO
    MODEL_TOO_SLOW = "model_too_slow", Status.TIMEOUT, Fault.MODEL
    MODEL_FAILED = "model_failed", Status.CRASHED, Fault.MODEL
    FORBIDDEN = "forbidden", Status.UNAVAILABLE, Fault.ACCESS
    ARCHIVED = "archived", Status.UNAVAILABLE, Fault.ACCESS
    GONE = "gone", Status.UNAVAILABLE, Fault.ACCESS
    CHANGED = "changed", Status.UNAVAILABLE, Fault.ACCESS
    WORKERS_FAILING = "workers_failing", Status.UNAVAILABLE, Fault.MACHINE
    FACES_LOST = "faces_lost", Status.SCORED, Fault.MACHINE  # this and the next leave a score
    ESTIMATED = "estimated", Status.SCORED, Fault.PASSING  # from embeddings, until it is screened
    READ_FAILED = "read_failed", Status.UNAVAILABLE, Fault.PASSING
    NODE_LOST = "node_lost", Status.UNAVAILABLE, Fault.PASSING

    def __new__(cls, name: str, status: Status, fault: Fault) -> "Cause":
        cause = str.__new__(cls, name)
        cause._value_, cause.status, cause.fault = name, status, fault
        return cause

    @property
    def is_final(self) -> bool:
        """Whether the same bytes would fail in the same way again."""
        return self.fault in (Fault.VIDEO, Fault.MODEL)


class Verdict(StrEnum):
    SUSPICIOUS = "suspicious"
    NO_SIGN = "no_sign"
    CANNOT_TELL = "cannot_tell"


class Reason(StrEnum):
    """Why a row has its verdict. All but the first two go with `cannot_tell`."""

    HIGH_SCORE = "high_score"
    LOW_SCORE = "low_score"
    NOT_READ = "not_read"
    NO_FACE = "no_face"
    NO_THRESHOLD = "no_threshold"
    NEAR_THRESHOLD = "near_threshold"
    # These can be a row's `doubt`.
    PARTLY_READ = "partly_read"
    UNSAMPLED_GAPS = "unsampled_gaps"
    NOT_ASSESSED = "not_assessed"
    # And these a face's `flaw` too.
    SMALL = "small"
    CUT_OFF = "cut_off"
    COVERED = "covered"
    GRAINY = "grainy"
    STYLISED = "stylised"
    LOW_DETAIL = "low_detail"
    PIXELATED = "pixelated"
    FILTERED = "filtered"


DISTORTIONS = (Reason.PIXELATED, Reason.FILTERED)  # they raise a real face's score


@dataclass(frozen=True)
class Video:
    """One version of one input. The version is empty if the listing could not see the file."""

    uri: str
    version: str
    follows_links: bool = True  # not under `serve --allow`, where others may put one in its path


@dataclass(frozen=True)
class Task:
    video: Video
    models: tuple[str, ...]  # the hashes of those that have yet to score it


@dataclass(frozen=True)
class HealthCheck:
    """Work that only a sick machine fails."""

    known_good: Task | None  # it has been scored before


@dataclass(frozen=True)
class Frame:
    """A picture as a player shows it, and when, in seconds from the first picture."""

    time_s: float
    image: Image
    index: int  # among the video's pictures; -1 if it was found without counting them
    # Consecutive pictures from about here on. Only until the next frame is asked for, and once.
    burst: Callable[[], Iterable[Image]] = field(default=tuple, compare=False)
    quantiser: Callable[[], float] = field(default=float, compare=False)  # H.264's QP, or 0


@dataclass(frozen=True)
class Face:
    box: Floats  # left, top, right, bottom
    points: Floats  # [5, 2]
    confidence: float
    turn: int = 0  # the quarter turns anticlockwise that set it upright

    @property
    def side(self) -> float:
        return float(max(self.box[2] - self.box[0], self.box[3] - self.box[1]))


class ScoredFace(NamedTuple):
    """A tuple, because the driver unpacks tens of thousands a second."""

    time_s: float
    track: int
    box: list[float]
    score: float
    # Since format 4.
    points: list[float] | None = None  # x and y of the five that its crop was cut by
    motion_score: float | None = None  # its track's
    flaw: Reason | None = None  # likewise
    fading: float | None = None  # likewise: the log-odds that a forgery of its quality may lose
    closer_look: bool = False  # it was sampled for being near a high score, so no mean counts it


@dataclass(kw_only=True)
class Result:
    """What one model made of one video. Each plain field is a column of `videos`, in this order."""

    status: Status
    detail: str | None = None
    score: float | None = None
    partial: bool = False
    frames_sampled: int = 0
    frames_scored: int = 0
    faces_scored: int = field(init=False)
    faces_dropped: int = 0
    duration_s: float | None = None
    width: int | None = None
    height: int | None = None
    decode_s: float | None = None
    detect_s: float | None = None
    score_s: float | None = None
    # Since format 2.
    peak_score: float | None = None
    peak_track: int | None = None
    peak_start_s: float | None = None
    peak_end_s: float | None = None
    peak_faces: int | None = None
    tracks: int = 0
    face_px: float | None = None
    covered_s: float | None = None
    longest_gap_s: float | None = None
    # Since format 3.
    cause: Cause | None = None
    embedding_size: int | None = field(init=False)
    sha256: str | None = None
    provenance: str | None = None
    faces_found: int | None = None
    faces_unclear: int | None = None
    # Since format 4.
    appearance_score: float | None = None
    motion_score: float | None = None
    bursts: int | None = None
    peak_who: str | None = None
    peak_flaw: Reason | None = None
    ceiling_score: float | None = None
    doubt: Reason | None = None
    doubt_who: str | None = None  # or with no doubt, whose ceiling it is
    footage: bytes | None = field(default=None, repr=False)

    # These two have tables of their own.
    faces: list[ScoredFace] = field(default_factory=list)
    embeddings: dict[int, Floats] = field(default_factory=dict)  # each track's mean

    def __post_init__(self) -> None:
        self.faces_scored = len(self.faces)
        self.embedding_size = next(map(len, self.embeddings.values()), None)

    @classmethod
    def failure(cls, cause: Cause, detail: str | None) -> "Result":
        return cls(status=cause.status, cause=cause, detail=detail)
