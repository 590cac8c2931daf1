"""Real bursts, and their motion laid on portraits so that there are more faces than videos."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from facesift.core.errors import FacesiftError
from facesift.core.settings import BURST_FRAMES
from facesift.inference.inputs import FACES, MOTION
from facesift_train.data.crops.store import CropStore
from facesift_train.data.samples import REAL
from facesift_train.data.synthesis.canvas import Pixels, Rng, blur, grid, remap, resize, to_bytes
from facesift_train.data.synthesis.faces import real_faces

Frames = list[Pixels]
_SIDES = (128, 160, 160, 192)
_FLOW_SIDE = 96


class Footage:
    def __init__(self, stores: Sequence[CropStore]) -> None:
        pools = [(store, store.for_training(REAL)) for store in stores if store.gives == MOTION]
        self._bursts = [(store, rows) for store, rows in pools if len(rows)]
        if not self._bursts:
            raise FacesiftError("The training split has no real burst; check `prepare`'s summary.")
        stills = [store for store in stores if store.gives == FACES]
        self._portraits = real_faces(stills) if stills else []

    def draw(self, rng: Rng) -> Frames:
        side = int(rng.choice(_SIDES))
        # Most people in real videos are talking, so the livelier mouth of two is taken.
        frames = max((self.filmed(side, rng) for _ in range(2)), key=_liveliness)
        if not self._portraits or rng.random() < 0.4:
            return frames
        portrait = self._portraits[rng.integers(len(self._portraits))].load()
        path = path_of(frames)
        moved = animated(resize(portrait, len(frames[0])).astype(np.float32), path)
        # What the motion does not explain, such as noise and teeth, goes along with it.
        unexplained = np.subtract(frames, animated(frames[0], path))
        return list(moved + np.float32(rng.uniform(0.5, 1.3)) * unexplained)

    def filmed(self, side: int, rng: Rng) -> Frames:
        """Forwards or backwards, and at times twice as fast, as at a low frame rate."""
        store, rows = self._bursts[rng.integers(len(self._bursts))]
        crops = store.burst(int(rng.choice(rows)))[:: rng.choice([1, -1])]
        there_and_back, step = crops + crops[-2:0:-1], 2 if rng.random() < 0.15 else 1
        chosen = [there_and_back[at * step % len(there_and_back)] for at in range(BURST_FRAMES)]
        return [resize(crop, side).astype(np.float32) for crop in chosen]


def _liveliness(frames: Frames) -> float:
    side = len(frames[0])
    mouths = np.array(frames)[:, 7 * side // 10 : 8 * side // 10, 2 * side // 5 : 3 * side // 5]
    return float(mouths.std(axis=0).mean())


def path_of(frames: Frames, smoothing: float = 0.8) -> Frames:
    """For each frame, how far its pixels have to go to where they were in the first."""
    tracker = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    tracker.setFinestScale(0)
    greys = [cv2.cvtColor(to_bytes(resize(f, _FLOW_SIDE)), cv2.COLOR_RGB2GRAY) for f in frames]
    (x, y), path = grid(_FLOW_SIDE), [np.zeros((_FLOW_SIDE, _FLOW_SIDE, 2), np.float32)]
    for before, after in pairwise(greys):
        step = blur(tracker.calc(after, before, None), smoothing)  # type: ignore[call-overload]
        path.append(step + remap(path[-1], x + step[..., 0], y + step[..., 1], cv2.INTER_LINEAR))
    return [resize(each, len(frames[0])) * (len(frames[0]) / _FLOW_SIDE) for each in path]


def animated(picture: Pixels, path: Frames) -> Frames:
    x, y = grid(len(picture))
    return [remap(picture, x + each[..., 0], y + each[..., 1]) for each in path]
