"""The motion model's input: where a burst still changes once its optical flow is taken out.

Changing any of this invalidates every motion model's weights.
"""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from facesift.core.records import Batch, Floats, Image
from facesift.inference.inputs import MOTION

# Each map is the logarithm of a mean magnitude. The bands run from fine to coarse.
CHANGE, CHANGE_OF_CHANGE = slice(0, 4), slice(4, 8)  # of brightness, by band
COLOUR_CHANGE = slice(8, 10)  # texture and flow follow; docs/reference/motion.md lists them all
CHANNELS, CELLS, _ = MOTION.shape
_FLOOR = 0.02  # grey levels or pixels, added before the logarithm

_SIDE, _HALF = 160, 80
_MIDDLE = slice(None), slice(32, 50, 2), slice(28, 52, 2)  # of the face, at half size
_EVEN_BRIGHTNESS, _GREY = 120, np.float32(128)
_GRIDS = {
    side: np.dstack(np.meshgrid(*[np.arange(side, dtype=np.float32)] * 2))
    for side in (_SIDE, _HALF)
}


def motion_maps(burst: Sequence[Image]) -> Floats:
    """[CHANNELS, CELLS, CELLS], from three or more crops that were cut by the same five points."""
    frames = [cv2.cvtColor(_resized(crop, _SIDE), cv2.COLOR_RGB2YCrCb) for crop in burst]
    greys = [cv2.extractChannel(frame, 0) for frame in frames]
    flows = _flows(greys)
    gain = np.float32(_EVEN_BRIGHTNESS / (greys[0][60:130, 50:110].mean() + 8))
    light = np.stack(greys) * gain
    colour = (np.stack([_resized(frame, _HALF)[..., 1:] for frame in frames]) - _GREY) * gain

    moved = _moved_back(light, [2 * _resized(flow, _SIDE) for flow in flows])
    # A change of exposure scales the whole picture, and says nothing about the face.
    exposure = np.array(list(map(_exposure, moved, light[:-1])), np.float32)[:, None, None]
    bands = _bands(moved / exposure - light[:-1])
    tints = _blurred(_moved_back(colour, flows) / exposure[..., None] - colour[:-1], 1.2)
    bending = flows - np.median(flows[_MIDDLE], axis=(1, 2), keepdims=True)
    series = [
        *bands,
        *(np.diff(band, axis=0) for band in bands),
        tints,
        np.diff(tints, axis=0),
        *_bands(light[len(light) // 2][None])[:3],
        *(2 * np.diff(each, order, axis=0) for each in (flows, bending) for order in (0, 1)),
    ]
    maps: Floats = np.log(np.stack([_mean_magnitude(each) for each in series]) + _FLOOR)
    return maps


def exposure_swing(burst: Sequence[Image]) -> float:
    """The mean share by which the whole picture's brightness changes from frame to frame."""
    greys = np.array([cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY) for crop in burst], np.float32)
    greys *= _EVEN_BRIGHTNESS / (greys.mean() + 8)
    return float(np.abs(np.log(list(map(_exposure, greys[1:], greys[:-1])))).mean())


def _flows(greys: Sequence[Batch]) -> Floats:
    """[frames - 1, _HALF, _HALF, 2], in pixels of that size."""
    tracker = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    tracker.setFinestScale(0)
    small = [_resized(grey, _HALF) for grey in greys]
    return np.stack([tracker.calc(a, b, None) for a, b in pairwise(small)])  # type: ignore[call-overload]


def _moved_back(frames: Floats, flows: Sequence[Floats] | Floats) -> Batch:
    """Each frame but the first, laid onto the one before it."""
    grid, border = _GRIDS[len(frames[0])], cv2.BORDER_REFLECT
    moved = [
        cv2.remap(frame, grid + flow, None, cv2.INTER_CUBIC, borderMode=border)
        for frame, flow in zip(frames[1:], flows, strict=True)
    ]
    return np.stack(moved)


def _exposure(now: Floats, before: Floats) -> float:
    """The ratio of their brightness in most places, leaving out those that are black."""
    now, before = _resized(now, CELLS // 2), _resized(before, CELLS // 2)
    is_lit = np.minimum(now, before) > _EVEN_BRIGHTNESS / 4
    return float(np.median(now[is_lit] / before[is_lit])) if is_lit.any() else 1


def _bands(pictures: Floats) -> list[Floats]:
    """The finest at full size, and three more at half."""
    smooth = _blurred(pictures, 1)
    fine = np.stack([_resized(each, _HALF) for each in smooth])
    middle = _blurred(fine, 1.1)
    coarse = _blurred(middle, 2.9)
    return [pictures - smooth, fine - middle, middle - coarse, coarse]


def _mean_magnitude(series: Floats) -> Floats:
    """Over time and over each cell, of numbers [T, H, W] or vectors [T, H, W, 2]."""
    sizes = np.abs(series) if series.ndim == 3 else np.abs(series.view(np.complex64)[..., 0])
    return _resized(sizes.mean(axis=0), CELLS)


def _blurred(pictures: Floats, sigma: float) -> Floats:
    return np.stack([cv2.GaussianBlur(each, (0, 0), sigma) for each in pictures])


def _resized(picture: Batch, side: int) -> Floats:
    method = cv2.INTER_AREA if side < len(picture) else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, (side, side), interpolation=method))
