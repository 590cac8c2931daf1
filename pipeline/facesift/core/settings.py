"""The settings and limits that decide a video's score."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass
from enum import StrEnum

from facesift.core.errors import FacesiftError

MAX_SIDE_PX = 8192  # of a video
# Phones take 200 megapixels. OpenCV warps no picture with a side of 2**15.
MAX_STILL_PIXELS, MAX_STILL_SIDE_PX = 250_000_000, 32_000
MAX_DURATION_S = 24 * 3600
MAX_FACES_PER_FRAME = 32
MAX_FRAMES = 100_000  # of one video: a day at one a second
SHORTEST_EVERY_S = 0.01
SMALLEST_MIN_FACE = 12  # P-Net's window

# With no --frames, at least so many, and no further apart. No stretch of 4 s then goes unseen.
DEFAULT_FRAMES, DEFAULT_GAP_S, LONGEST_UNSEEN_S = 32, 3.0, 4.0
SPARSE_FROM_S = 1.0  # between frames; a short forgery may then show in only one or two
DEFAULT_MIN_FACE = 32
DEFAULT_TIMEOUT_S = 600.0

# Sampled frames this close say nearly the same, so one is searched and scored for the others.
NEIGHBOURING_FRAMES, NEIGHBOURING_S = 6, 2.0

# Raise this when decoding, detection or aggregation changes scores, so that reruns screen again.
_METHOD = 5


class Sampling(StrEnum):
    EVEN = "even"
    KEYFRAMES = "keyframes"


DEFAULT_SAMPLING = Sampling.EVEN
SAMPLING_HELP = (
    "even: the frame on screen at each wanted time. keyframes: the keyframe before it, "
    "which is much faster on long videos."
)


@dataclass(frozen=True, kw_only=True)
class CropRecipe:
    kind: str
    size: int
    template: tuple[tuple[float, float], ...]
    margin: float


CROP = CropRecipe(
    kind="mtcnn-five-point",
    size=384,
    template=((0.34, 0.46), (0.66, 0.46), (0.50, 0.64), (0.37, 0.82), (0.63, 0.82)),
    margin=0.15,
)
BURST_FRAMES, BURST_SIDE = 8, 256  # a burst is up to so many such crops, at this size


@dataclass(frozen=True, kw_only=True)
class Settings:
    frames: int | None = None
    every: float | None = None  # seconds between frames; if given, it replaces `frames`
    sampling: Sampling = DEFAULT_SAMPLING
    min_face: int | None = None

    def __post_init__(self) -> None:
        if self.frames is not None and not 1 <= self.frames <= MAX_FRAMES:
            raise FacesiftError(f"--frames must be from 1 to {MAX_FRAMES}, not {self.frames}.")
        if self.every is not None and not SHORTEST_EVERY_S <= self.every <= MAX_DURATION_S:
            raise FacesiftError(
                f"--every must be from {SHORTEST_EVERY_S} to {MAX_DURATION_S} seconds, "
                f"not {self.every}."
            )
        if self.min_face is not None and not SMALLEST_MIN_FACE <= self.min_face <= MAX_SIDE_PX:
            raise FacesiftError(
                f"--min-face must be from {SMALLEST_MIN_FACE} to {MAX_SIDE_PX} pixels, "
                f"not {self.min_face}."
            )

    @property
    def follows_length(self) -> bool:
        return self.frames is None and self.every is None

    @property
    def smallest_face(self) -> int:
        return self.min_face or DEFAULT_MIN_FACE

    def min_face_in(self, width: int, height: int) -> float:
        """Of a quick search. A thorough one goes down to `smallest_face`."""
        return self.min_face or max(DEFAULT_MIN_FACE, min(width, height) / 18)

    def as_json(self) -> str:
        """What decides the scores, and no more: equal settings must have one id."""
        chosen = asdict(self) | {"method": _METHOD}
        if self.every is None:
            del chosen["every"]
        else:
            chosen["every"] = float(self.every)
            del chosen["frames"]
        return json.dumps(chosen, sort_keys=True)

    @property
    def id(self) -> str:
        return hashlib.sha256(self.as_json().encode()).hexdigest()[:16]


def options_for(settings: str) -> str | None:
    """Those that give these stored settings. None if this facesift scores by another method."""
    chosen = json.loads(settings or "{}")
    if chosen.pop("method", None) != _METHOD:
        return None
    return " ".join(f"--{name.replace('_', '-')} {to}" for name, to in chosen.items() if to)


def check_timeout(seconds: float) -> None:
    if not 0 < seconds < math.inf:
        raise FacesiftError(f"--timeout must be a number of seconds above 0, not {seconds}.")
