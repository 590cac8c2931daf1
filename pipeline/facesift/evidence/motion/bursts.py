"""When to take a burst of each person, and cutting the face out of it while the shot goes on."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from facesift.core.records import Floats, Frame, Image
from facesift.core.settings import BURST_FRAMES, BURST_SIDE, SPARSE_FROM_S, Settings
from facesift.evidence.motion.maps import exposure_swing, motion_maps
from facesift.faces.crop import crop_face
from facesift.faces.extraction import FrameFaces
from facesift.inference.scorer import BatchingStream

# In sampled frames that show the person. A face that is seen only once is often not a face.
_FIRST_AT, _NEXT_AFTER, _RETRY_AFTER = 2, 16, 3
_MOST_WAITING = 64
# A short forgery may show in its motion alone. So a long video gets a burst at least this often,
_SPARSE_EVERY_S, _DENSE_EVERY_S = 2.4, 0.9  # and so does one that is sampled by --every
_FEWEST_FRAMES = 5
_GLANCE_SIDE, _FACE = 64, (slice(20, 58), slice(14, 50))
_LEAST_LIKENESS = 0.4  # correlation with the sampled face; under it, the face has left
# A step is the mean change of the face from one frame to the next, in grey levels.
_REPEAT_STEP, _REPEAT_SHARE = 0.1, 0.25  # of the usual step, since a codec alters a repeat a little
_CUT_STEP, _CUT_TIMES = 10, 4
# A codec follows a faster change of exposure block by block, which looks like a forgery's flicker.
_MOST_SWING = 0.008


class WaitingBursts:
    def __init__(self, settings: Settings) -> None:
        self._first_at, self._previous_s = min(_FIRST_AT, settings.frames or _FIRST_AT), math.inf
        self._sightings: Counter[int] = Counter()  # by track
        self._due: dict[int, int] = {}
        self._is_dense, self._last_s = bool(settings.every), dict[int, float]()
        self._bursts: list[tuple[int, int, Floats]] = []  # place among the faces, track and maps
        self._faces = 0

    def add(self, seen: FrameFaces, tracks: Sequence[int]) -> None:
        self._sightings.update(tracks)
        is_sparse = seen.time_s - self._previous_s > SPARSE_FROM_S
        first_at = 1 if is_sparse else self._first_at
        every_s = _SPARSE_EVERY_S if is_sparse else _DENSE_EVERY_S if self._is_dense else math.inf
        self._previous_s = seen.time_s
        due = {
            place: track
            for place, track in enumerate(tracks)
            if self._sightings[track] >= self._due.get(track, first_at)
            or seen.time_s - self._last_s.get(track, math.inf) >= every_s
        }
        bursts = cut_bursts(seen.frame, {at: seen.faces[at].points for at in due})
        for place, track in due.items():
            wait = _NEXT_AFTER if place in bursts else _RETRY_AFTER
            self._due[track], self._last_s[track] = self._sightings[track] + wait, seen.time_s
        self._bursts += [(self._faces + at, due[at], motion_maps(bursts[at])) for at in bursts]
        self._faces += len(tracks)

    @property
    def is_full(self) -> bool:
        return len(self._bursts) >= _MOST_WAITING

    def scores(self, stream: BatchingStream) -> Floats:
        """A burst's score goes to the face that it was taken at."""
        for _, track, maps in self._bursts:
            stream.add(maps[None], [track])
        scores = np.full(self._faces, np.nan, np.float32)
        scores[[place for place, _, _ in self._bursts]] = stream.finish()
        return scores

    def clear(self) -> None:
        self._bursts, self._faces = [], 0


def cut_bursts(frame: Frame, points: Mapping[int, Floats]) -> dict[int, list[Image]]:
    """The crops of each of these faces of the frame that has a usable burst, under its key."""
    bursts = {at: _Burst(frame.image, own) for at, own in points.items()}
    growing = list(bursts.values())
    for image in frame.burst() if growing else ():
        if not (growing := [burst for burst in growing if burst.add(image)]):
            break
    found = {at: crops for at, burst in bursts.items() if (crops := burst.usable())}
    return {at: crops for at, crops in found.items() if exposure_swing(crops) <= _MOST_SWING}


class _Burst:
    """Every frame is cut by the same five points, so that their wobble adds no motion."""

    def __init__(self, sampled: Image, points: Floats) -> None:
        self._points, self._face = points, _glance(crop_face(sampled, points, _GLANCE_SIDE))
        self._crops: list[Image] = []
        self._glances: list[Image] = []

    def add(self, image: Image) -> bool:
        """Returns whether it wants more."""
        crop = crop_face(image, self._points, BURST_SIDE)
        glance = _glance(crop)
        if cv2.matchTemplate(glance, self._face, cv2.TM_CCOEFF_NORMED).item() < _LEAST_LIKENESS:
            return False
        self._crops.append(crop)
        self._glances.append(glance)
        return len(self.usable()) < BURST_FRAMES

    def usable(self) -> list[Image]:
        """Without repeated frames, and up to the first cut. Empty if too few are left."""
        if len(self._crops) < _FEWEST_FRAMES:
            return []
        steps = np.abs(np.diff(np.array(self._glances, np.int16), axis=0)).mean(axis=(1, 2))
        usual = np.sort(steps)[-2]  # the largest may be a cut, and half may be repeats
        is_cut = steps > max(_CUT_STEP, _CUT_TIMES * usual)
        is_new = (steps > max(_REPEAT_STEP, _REPEAT_SHARE * usual)) & (np.cumsum(is_cut) == 0)
        kept = [self._crops[at] for at in (0, *np.flatnonzero(is_new) + 1)]
        return kept[:BURST_FRAMES] if len(kept) >= _FEWEST_FRAMES else []


def _glance(crop: Image) -> Image:
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(grey, (_GLANCE_SIDE,) * 2, interpolation=cv2.INTER_AREA)[_FACE])
