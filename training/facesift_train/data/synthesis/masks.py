"""Which part of a face a forgery replaces."""

import cv2
import numpy as np

from facesift.core.settings import CROP
from facesift.faces.crop import TEMPLATE, similarity
from facesift_train.data.synthesis.canvas import (
    Canvas,
    Pixels,
    Rng,
    blur,
    grid,
    log_uniform,
    smooth_noise,
)

# The right half of each outline from the top down, in shares of the crop: distances from the
# middle, then heights.
_OUTLINES = {
    "brows to chin": ((0.08, 0.19, 0.235, 0.22, 0.16, 0.06), (0.37, 0.37, 0.46, 0.66, 0.83, 0.91)),
    "brows to lips": ((0.07, 0.18, 0.21, 0.19, 0.13, 0.05), (0.39, 0.39, 0.45, 0.62, 0.79, 0.84)),
    "with forehead": ((0.08, 0.19, 0.23, 0.22, 0.16, 0.06), (0.26, 0.31, 0.46, 0.66, 0.83, 0.91)),
    "square": ((0.1, 0.2, 0.2, 0.2, 0.19, 0.1), (0.38, 0.38, 0.5, 0.7, 0.84, 0.84)),
    "jaw": ((0.05, 0.17, 0.21, 0.2, 0.15, 0.05), (0.57, 0.57, 0.63, 0.74, 0.85, 0.91)),
    "lower half": ((0.1, 0.25, 0.25, 0.25, 0.24, 0.1), (0.56, 0.56, 0.65, 0.8, 0.92, 0.92)),
    "lips": ((0.04, 0.11, 0.15, 0.15, 0.11, 0.04), (0.66, 0.67, 0.72, 0.78, 0.83, 0.85)),
}
_WHOLE_FACE = {"brows to chin": 0.37, "brows to lips": 0.3, "with forehead": 0.23, "square": 0.1}
_MOUTH = {"jaw": 0.45, "lower half": 0.25, "lips": 0.3}


def face_mask(canvas: Canvas, rng: Rng) -> Pixels:
    """Often uneven, so that a forgery is not known by its shape or by the look of the whole."""
    roll = rng.random()
    if roll < 0.35:
        return _disks(canvas, canvas.points.mean(axis=0), 0.45, (0.38, 0.85), rng)
    mask = _outline(canvas, _WHOLE_FACE, rng)
    return mask * patchy_mask(canvas, rng) if roll < 0.45 else mask


def mouth_mask(canvas: Canvas, rng: Rng) -> Pixels:
    if rng.random() < 0.3:
        return _disks(canvas, canvas.points[3:].mean(axis=0), 0.15, (0.35, 0.65), rng)
    return _outline(canvas, _MOUTH, rng)


def disk_mask(canvas: Canvas, rng: Rng) -> Pixels:
    """Around the nose, with an edge too soft to see."""
    x, y = grid(canvas.side)
    across, down = (canvas.points.mean(axis=0) + rng.normal(0, 0.1 * canvas.eyes_px, 2)).tolist()
    radius = canvas.eyes_px * rng.uniform(0.65, 1.5)
    mask: Pixels = np.exp2(-((((x - across) ** 2 + (y - down) ** 2) / radius**2) ** 4))
    return mask


def patchy_mask(canvas: Canvas, rng: Rng) -> Pixels:
    """Anywhere, so that texture counts and not only where a seam usually runs."""
    field = smooth_noise(rng, canvas.side, int(rng.integers(4, 12)))
    return np.clip((field - rng.uniform(-1, 0.2)) * 3, 0, 1)


def feather(mask: Pixels, rng: Rng) -> Pixels:
    return blur(mask, len(mask) * log_uniform(rng, 0.005, 0.05))


def _disks(
    canvas: Canvas, middle: Pixels, spread: float, radii: tuple[float, float], rng: Rng
) -> Pixels:
    """A few that overlap. Their sizes are in distances between the eyes."""
    mask = np.zeros((canvas.side, canvas.side), np.float32)
    for _ in range(rng.integers(2, 6)):
        centre = np.rint(middle + rng.uniform(-spread, spread, 2) * canvas.eyes_px).astype(int)
        cv2.circle(mask, centre.tolist(), round(rng.uniform(*radii) * canvas.eyes_px), (1,), -1)
    return mask


def _outline(canvas: Canvas, odds: dict[str, float], rng: Rng) -> Pixels:
    right = np.array(_OUTLINES[rng.choice(list(odds), p=list(odds.values()))]).T
    corners = np.vstack([right, right[::-1] * [-1, 1]]) * [rng.uniform(0.9, 1.1), 1] + [0.5, 0]
    corners = (corners + rng.normal(0, 0.012, corners.shape)) * CROP.size
    # The nose is left out: it moves more than the outline when the head turns.
    matrix = similarity(TEMPLATE[[0, 1, 3, 4]], canvas.points[[0, 1, 3, 4]])
    polygon = np.rint(corners @ matrix[:, :2].T + matrix[:, 2]).astype(np.int32)
    return cv2.fillPoly(np.zeros((canvas.side, canvas.side), np.float32), [polygon], (1,))
