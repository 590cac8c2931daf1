"""Whether a face shows enough for its score to mean much, and if not, why.

Each limit is about where the default model stops working; `benchmarks/verdicts.py` measures that.
"""

import math
from functools import cache

import cv2
import numpy as np

from facesift.core.records import DISTORTIONS, Face, Floats, Frame, Image, Reason
from facesift.faces.crop import TEMPLATE, Cutout, similarity
from facesift.faces.mtcnn import INPUT, WEIGHTS
from facesift.inference.runtime import Network

NET, NET_SIDE, VIEW = WEIGHTS / "clarity.onnx", 128, (slice(104, 360), slice(64, 320))
# The net gives the log-odds of each, and then how hard the face was compressed.
NET_FLAWS = (Reason.COVERED, Reason.GRAINY, Reason.STYLISED, Reason.PIXELATED, Reason.FILTERED)
CLEAR_FROM_PX = 64

_EYES_TO_CHIN = slice(24, 88), slice(16, 80)  # of a thumbnail
# Points all over the face, as a crop has it. The model goes by its outline too.
_OVER_THE_FACE = np.stack(np.meshgrid(np.linspace(90, 294, 7), np.linspace(130, 340, 7)), axis=-1)
# In the order of `measure`: each flaw, and the value above which a face has it.
_LIMITS = [
    (Reason.SMALL, -CLEAR_FROM_PX),
    (Reason.CUT_OFF, 0.12),  # the share of the face that is outside the picture
    (Reason.LOW_DETAIL, -6),  # the Laplacian's deviation; a well-lit face of 32 px has more
    (Reason.LOW_DETAIL, 34),  # H.264's quantiser
    *zip(NET_FLAWS, (1.5, -1.5, 1.5, 1, 1), strict=True),
    (Reason.LOW_DETAIL, 0.7),
]
_FLAWED_SHARE = 1 / 3  # of a track's faces
# The log-odds that a forgery loses: always; with each halving of the face; and by compression.
_FADING, _FADING_BY_SIZE, _FADING_BY_COMPRESSION = 0.3, 2.5, 1.0
_FULL_SIZE_PX, _UNCOMPRESSED = 200, -0.6


def measure(face: Face, cutout: Cutout, thumbnail: Image, frame: Frame) -> Floats:
    """A number for each of `_LIMITS`. Higher is worse."""
    places = cv2.transform(_OVER_THE_FACE, similarity(TEMPLATE, face.points))
    outside = ((places < 0) | (places > frame.image.shape[1::-1])).any(axis=-1).mean()
    grey = cv2.cvtColor(thumbnail[_EYES_TO_CHIN], cv2.COLOR_RGB2GRAY)
    detail = cv2.Laplacian(grey, cv2.CV_32F).std()
    view = cv2.resize(cutout.crop()[VIEW], (NET_SIDE, NET_SIDE), interpolation=cv2.INTER_AREA)
    ((seen,),) = _net().run(np.asarray(view)[None])
    return np.array([-face.side, outside, -detail, frame.quantiser(), *seen], np.float32)


def judge(measures: Floats, *, are_pages: bool) -> tuple[Reason | None, float]:
    """One track's flaw, if it has any, and how far a forgery of its quality may fade."""
    worse = np.quantile(measures, 1 if are_pages else 1 - _FLAWED_SHARE, axis=0)
    flaws = [flaw for (flaw, limit), value in zip(_LIMITS, worse, strict=True) if value > limit]
    side, *_, compression = np.median(measures, axis=0).tolist()
    fading = _FADING + _FADING_BY_SIZE * max(0, math.log2(_FULL_SIZE_PX / -side))
    fading += _FADING_BY_COMPRESSION * max(0, compression - _UNCOMPRESSED)
    # A small face is often blocky or smooth too, and its high score must still count.
    first = [flaw for flaw in flaws if flaw in DISTORTIONS and Reason.SMALL not in flaws]
    return next(iter(first + flaws), None), fading


@cache
def _net() -> Network:
    return Network(NET, INPUT)
