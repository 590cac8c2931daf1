"""The crop that every model is trained and scored on. Changing it invalidates their weights."""

import cv2
import numpy as np

from facesift.core.records import Floats, Image
from facesift.core.settings import CROP

TEMPLATE: Floats = (
    (np.array(CROP.template, np.float32) + CROP.margin) / (1 + 2 * CROP.margin) * CROP.size
)


def crop_face(image: Image, points: Floats) -> Image:
    """Align the five points to the template. What falls outside the image is black."""
    matrix = similarity(points, TEMPLATE)
    scale = float(np.hypot(matrix[0, 0], matrix[1, 0]))
    if scale < 1:
        image, points = _shrink_around_face(image, points, matrix, scale)
        matrix = similarity(points, TEMPLATE)
    return np.asarray(cv2.warpAffine(image, matrix, (CROP.size, CROP.size)))


def similarity(source: Floats, target: Floats) -> Floats:
    """The 2x3 rotation, scale and shift that best maps `source` onto `target` (least squares)."""
    start, end = source @ np.array([1, 1j]), target @ np.array([1, 1j])
    centred = start - start.mean()
    turn = np.vdot(centred, end - end.mean()) / np.vdot(centred, centred)
    shift = end.mean() - turn * start.mean()
    return np.array(
        [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]], np.float32
    )


def _shrink_around_face(
    image: Image, points: Floats, matrix: Floats, scale: float
) -> tuple[Image, Floats]:
    """Antialias by area averaging, which `warpAffine` does not do."""
    corners = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]]) * [CROP.size, CROP.size, 1]
    covered = corners @ cv2.invertAffineTransform(matrix).T
    bounds, slack = np.array(image.shape[1::-1]), 2 / scale
    start = np.clip(covered.min(axis=0) - slack, 0, bounds - 1).astype(int)
    stop = np.clip(covered.max(axis=0) + slack, start + 1, bounds).astype(int)
    size = np.maximum(1, np.rint((stop - start) * scale)).astype(int)
    region = image[start[1] : stop[1], start[0] : stop[0]]
    small = cv2.resize(region, size.tolist(), interpolation=cv2.INTER_AREA)
    moved = (points - start + 0.5) * size / (stop - start) - 0.5
    return np.asarray(small), moved.astype(np.float32)
