"""The real faces that forgeries are made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from facesift.errors import FacesiftError
from facesift.records import Floats, Image
from facesift_train.crops.store import CropStore
from facesift_train.datasets.samples import REAL, Kind

_MIN_CONFIDENCE = 0.99
_MIN_DETAIL = 0.22  # a face under about 45 px wide has nothing to forge


@dataclass(frozen=True, kw_only=True)
class RealFace:
    load: Callable[[], Image]
    points: Floats  # in the crop
    detail: float  # source pixels for each pixel of the crop
    is_photo: bool


def real_faces(stores: Sequence[CropStore]) -> list[RealFace]:
    faces = [
        RealFace(
            load=partial(store.picture, row),
            points=store.crops["points"][row],
            detail=float(store.crops["detail"][row]),
            is_photo=store.videos["kind"][store.crops["video"][row]] == Kind.STILL,
        )
        for store in stores
        for row in store.for_training(REAL)
        if store.crops["confidence"][row] >= _MIN_CONFIDENCE
        and store.crops["detail"][row] >= _MIN_DETAIL
    ]
    if not faces:
        raise FacesiftError("No real training face is clear and large enough to forge; add some.")
    return faces
