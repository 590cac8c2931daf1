"""The real faces that twins are made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from facesift.core.errors import FacesiftError
from facesift.core.records import Floats, Image
from facesift_train.data.crops.store import CropStore
from facesift_train.data.samples import REAL
from facesift_train.data.synthesis.canvas import Canvas, resize

# Brows to chin, as left, top and side: hair and rooms say more about a dataset than about forgery.
FACE_VIEW = (64, 104, 256)
_MIN_CONFIDENCE = 0.98
_MIN_DETAIL = 0.22  # a face under about 45 px wide has nothing to forge


@dataclass(frozen=True, kw_only=True)
class RealFace:
    load: Callable[[], Image]
    points: Floats  # in the crop

    def at(self, side: int) -> Canvas:
        """From brows to chin, as a camera with this many pixels across would have seen it."""
        left, top, length = FACE_VIEW
        pixels = resize(self.load()[top : top + length, left : left + length], side)
        return Canvas(pixels.astype(np.float32), (self.points - [left, top]) * side / length)


def real_faces(stores: Sequence[CropStore]) -> list[RealFace]:
    faces = [
        RealFace(load=partial(store.picture, row), points=store.crops["points"][row])
        for store in stores
        for row in store.for_training(REAL)
        if store.crops["confidence"][row] >= _MIN_CONFIDENCE
        and store.crops["detail"][row] >= _MIN_DETAIL
    ]
    if not faces:
        raise FacesiftError("No real training face is clear and large enough to forge; add some.")
    return faces
