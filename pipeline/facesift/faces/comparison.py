"""Whether two edits of the same footage show the same face, pixel for pixel.

A re-encoding changes the face about as much as what is around it. A forger changes the face alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from facesift.core.records import Floats, Image
from facesift.faces.crop import TEMPLATE, similarity
from facesift.media.reader import VideoReader

Face = Literal["same", "differs"]
Pixels = NDArray[Any]

_SIDE, _FACE_SHARE = 128, 0.8  # of a view; the second is how much of it a crop would fill
_SEARCHED_SIDE, _SLACK = 64, 12  # of the views that find the frame, and how far they may slide
_PROBES, _TRIED_FRAMES = 3, 6
_SEARCHED_S, _RATE = 20, 30
_POINTS = (TEMPLATE / 384 - 0.5) * _FACE_SHARE * _SIDE + _SIDE / 2
_HEAD = slice(32, 104), slice(32, 96)
_EYES, _MOUTH = (slice(50, 72), slice(42, 86)), (slice(76, 100), slice(48, 80))
_AROUND = (
    cv2.ellipse(np.ones((_SIDE, _SIDE), np.uint8), (64, 72), (36, 44), 0, 0, 360, (0,), -1) > 0
)
_ALIGNING = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4
_BLUR_PX, _LIGHTING_PX, _NOISE, _EDGE = 2, 5, 0.05, 3
_SURROUNDINGS_MATCH_UNDER, _DIFFERS_FROM = 2.0, 1.9


@dataclass(frozen=True)
class Track:
    """Where one face is, in a video's own pixels."""

    times_s: Floats
    points: Floats  # [N, 5, 2]
    size: tuple[int, int]  # of the picture that they were found in


@dataclass(frozen=True)
class Pair:
    views: tuple[Image, Image]  # aligned with each other
    difference: Pixels  # in grey levels
    times_s: tuple[float, float]
    around: float  # the typical difference outside the face
    excess: float  # how many times larger it is at the eyes or the mouth


def compare(
    probed: tuple[VideoReader, Track],
    searched: tuple[VideoReader, Track],
    near_s: float,
    *,
    mirrored: bool,
) -> tuple[Face | None, Pair | None]:
    """A few frames of one video are sought in the other, around `near_s`. None if they are not
    found there. The pair is the one that differs most."""
    video, track = probed
    moments = np.unique(
        np.quantile(track.times_s, np.linspace(0.2, 0.8, _PROBES), method="nearest")
    )
    probes = list(_views(video, track, moments, mirrored=mirrored, slack=0))
    video, track = searched
    first_s = max(0, min(near_s - _SEARCHED_S / 2, (video.duration_s or 0) - _SEARCHED_S))
    ticks = np.arange(first_s, min(first_s + _SEARCHED_S, video.duration_s or 1 / _RATE), 1 / _RATE)
    wanted = [_small(view[_HEAD]) for _, view in probes]
    best: list[list[tuple[float, float, Image]]] = [[] for _ in probes]
    for time_s, view in _views(video, track, ticks, mirrored=False, slack=_SLACK):
        small = _small(view)
        for kept, probe in zip(best, wanted, strict=True):
            kept.append((cv2.matchTemplate(small, probe, cv2.TM_CCOEFF_NORMED).max(), time_s, view))
            kept[:] = sorted(kept, key=itemgetter(0))[-_TRIED_FRAMES:]
    pairs = []
    for sought, kept in zip(probes, best, strict=True):
        tried = filter(None, (_aligned(sought, frame[1:]) for frame in kept))
        pairs += sorted(tried, key=lambda pair: pair.difference[_HEAD].mean())[:1]
    found = [pair for pair in pairs if pair.around < _SURROUNDINGS_MATCH_UNDER]
    if not found:
        return None, None
    differs = np.mean([pair.excess for pair in found]) > _DIFFERS_FROM
    return "differs" if differs else "same", max(found, key=attrgetter("excess"))


def _views(
    video: VideoReader,
    track: Track,
    times_s: Sequence[float] | Floats,
    *,
    mirrored: bool,
    slack: int,
) -> Iterator[tuple[float, Image]]:
    """The head and what is around it, not turned, so that two edits differ by a shift alone."""
    shown_s, side = None, _SIDE + 2 * slack * _SIDE // _SEARCHED_SIDE
    centres = track.points.mean(axis=1).T
    zoom = np.median([np.hypot(*similarity(each, _POINTS)[0, :2]) for each in track.points])
    for frame in video.frames_near(times_s):
        if frame.time_s == shown_s:
            continue
        shown_s = frame.time_s
        centre = np.array([np.interp(shown_s, track.times_s, own) for own in centres])
        shift = _POINTS.mean(axis=0) + (side - _SIDE) / 2 - zoom * centre
        scale = np.diag(zoom * np.divide(track.size, frame.image.shape[1::-1]))
        # Twice as large and then halved, since `warpAffine` does not antialias.
        view = cv2.warpAffine(frame.image, 2 * np.column_stack([scale, shift]), (2 * side,) * 2)
        view = cv2.resize(view, (side, side), interpolation=cv2.INTER_AREA)
        yield shown_s, np.ascontiguousarray(view[:, ::-1] if mirrored else view)


def _grey(view: Image) -> Pixels:
    return cv2.cvtColor(view, cv2.COLOR_RGB2GRAY).astype(np.float32)


def _small(view: Image) -> Pixels:
    scale = _SEARCHED_SIDE / _SIDE
    return cv2.resize(_grey(view), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _aligned(probe: tuple[float, Image], other: tuple[float, Image]) -> Pair | None:
    one, wider = _grey(probe[1]), _grey(other[1])
    *_, corner = cv2.minMaxLoc(cv2.matchTemplate(wider, one[_HEAD], cv2.TM_CCOEFF_NORMED))
    warp: Pixels = np.array([[1, 0, corner[0]], [0, 1, corner[1]]], np.float32)
    try:
        _, warp = cv2.findTransformECC(one[_HEAD], wider, warp, cv2.MOTION_AFFINE, _ALIGNING)
    except cv2.error:  # they have too little in common
        return None
    warp[:, 2] = warp @ [-_HEAD[1].start, -_HEAD[0].start, 1]
    view: Pixels = cv2.warpAffine(
        other[1], warp, (_SIDE, _SIDE), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    )
    one, two = (cv2.GaussianBlur(each, (0, 0), _BLUR_PX) for each in (one, _grey(view)))
    # Not what a crop has cut away, or bars cover.
    shown = cv2.erode((np.minimum(one, two) > 2).astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
    if not (shown & _AROUND).any():
        return None
    signed = (np.polyval(np.polyfit(two[_HEAD].flat, one[_HEAD].flat, 1), two) - one) * shown
    difference = abs(signed - cv2.GaussianBlur(signed, (0, 0), _LIGHTING_PX))
    # Compression and a slight misfit both change edges most.
    edges = np.hypot(*np.gradient(one))
    surprise = difference / (1 + cv2.GaussianBlur(edges, (0, 0), 2 * _BLUR_PX) / _EDGE)
    around = float(np.median(surprise[shown & _AROUND]))
    excess = max(surprise[part].mean() for part in (_EYES, _MOUTH)) / (around + _NOISE)
    return Pair((probe[1], view), difference, (probe[0], other[0]), around, float(excess))
