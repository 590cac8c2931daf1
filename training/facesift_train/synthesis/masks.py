"""Which part of a face a forgery replaces."""

import cv2
import numpy as np

from facesift.config import CROP
from facesift.faces.crop import TEMPLATE
from facesift_train.synthesis.canvas import Canvas, Pixels, Rng, blur, ellipse

# The right half of each outline from the top down: distances from the middle, then heights.
_OUTLINES = {
    "brows to chin": ((0.08, 0.19, 0.235, 0.22, 0.16, 0.06), (0.37, 0.37, 0.46, 0.66, 0.83, 0.91)),
    "brows to lips": ((0.07, 0.18, 0.21, 0.19, 0.13, 0.05), (0.39, 0.39, 0.45, 0.62, 0.79, 0.84)),
    "with forehead": ((0.08, 0.19, 0.23, 0.22, 0.16, 0.06), (0.26, 0.31, 0.46, 0.66, 0.83, 0.91)),
    "square": ((0.1, 0.2, 0.2, 0.2, 0.19, 0.1), (0.38, 0.38, 0.5, 0.7, 0.84, 0.84)),
    "lower face": ((0.05, 0.17, 0.2, 0.19, 0.14, 0.05), (0.57, 0.57, 0.63, 0.74, 0.85, 0.9)),
}
_WHOLE_FACE = {"brows to chin": 0.35, "brows to lips": 0.3, "with forehead": 0.22, "square": 0.13}


def face_mask(canvas: Canvas, rng: Rng) -> Pixels:
    name = rng.choice(list(_WHOLE_FACE), p=list(_WHOLE_FACE.values()))
    mask = _outline(canvas, _OUTLINES[name], rng)
    if rng.random() < 0.15:
        # Tools that render a face mesh leave the eyes and the inside of the mouth alone.
        mask *= 1 - ellipse(canvas.side, canvas.points[3:].mean(axis=0), (0.075, 0.016))
        for eye in canvas.points[:2]:
            mask *= 1 - ellipse(canvas.side, eye, (0.04, 0.016))
    return mask


def mouth_mask(canvas: Canvas, rng: Rng) -> Pixels:
    if rng.random() < 0.6:
        return _outline(canvas, _OUTLINES["lower face"], rng)
    axes = (rng.uniform(0.12, 0.17), rng.uniform(0.07, 0.11))
    return ellipse(canvas.side, canvas.points[3:].mean(axis=0), axes)


def feather(mask: Pixels, rng: Rng) -> Pixels:
    return blur(mask, len(mask) * float(np.exp(rng.uniform(np.log(0.003), np.log(0.03)))))


def _outline(canvas: Canvas, half: tuple[tuple[float, ...], ...], rng: Rng) -> Pixels:
    right = np.array(half).T
    corners = np.vstack([right, right[::-1] * [-1, 1]]) * [rng.uniform(0.9, 1.08), 1] + [0.5, 0]
    corners += rng.normal(0, 0.01, corners.shape)
    # The nose is left out of the offset: it moves more than the outline when the head turns.
    offset = (canvas.points / canvas.side - TEMPLATE / CROP.size)[[0, 1, 3, 4]].mean(axis=0)
    polygon = np.rint((corners + offset) * canvas.side).astype(np.int32)
    return cv2.fillPoly(np.zeros((canvas.side, canvas.side), np.float32), [polygon], (1,))
