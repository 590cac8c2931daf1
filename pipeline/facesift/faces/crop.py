"""The crop that every model is trained and scored on. Changing it invalidates their weights."""

import cv2
import numpy as np

from facesift.core.records import Floats, Image
from facesift.core.settings import CROP

TEMPLATE: Floats = (
    (np.array(CROP.template, np.float32) + CROP.margin) / (1 + 2 * CROP.margin) * CROP.size
)
_CORNERS = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]])
_THUMBNAIL_STEP = 4
_SHRUNK_AT_ONCE = 0.5  # under this scale, a cutout would take far more memory than its crop


def crop_face(image: Image, points: Floats, side: int = CROP.size) -> Image:
    """Align the five points to the template. What falls outside the image is black."""
    return Cutout(image, points, side).crop()


class Cutout:
    """The part of a frame that a face's crop is made from. Most faces' crops are never needed."""

    def __init__(self, image: Image, points: Floats, side: int = CROP.size) -> None:
        self._side, self._template = side, TEMPLATE * (side / CROP.size)
        matrix = similarity(points, self._template)
        self._scale = float(np.hypot(matrix[0, 0], matrix[1, 0]))
        covered = _CORNERS * [side, side, 1] @ cv2.invertAffineTransform(matrix).T
        bounds, slack = np.array(image.shape[1::-1]), 2 / min(self._scale, 1)
        start = np.clip(covered.min(axis=0) - slack, 0, bounds - 1).astype(int)
        stop = np.clip(covered.max(axis=0) + slack, start + 1, bounds).astype(int)
        self._pixels = image[start[1] : stop[1], start[0] : stop[0]]
        self._points: Floats = points - start
        if self._scale < _SHRUNK_AT_ONCE:
            self._pixels, self._points, self._scale = *self._shrunk(), 1
        else:
            self._pixels = self._pixels.copy()

    @property
    def nbytes(self) -> int:
        return self._pixels.nbytes

    def crop(self) -> Image:
        pixels, points = self._shrunk() if self._scale < 1 else (self._pixels, self._points)
        matrix = similarity(points, self._template)
        return np.asarray(cv2.warpAffine(pixels, matrix, (self._side, self._side)))

    def thumbnail(self) -> Image:
        """The crop at a quarter of its size, without antialiasing."""
        matrix, side = similarity(self._points, TEMPLATE), CROP.size // _THUMBNAIL_STEP
        return np.asarray(cv2.warpAffine(self._pixels, matrix / _THUMBNAIL_STEP, (side, side)))

    def _shrunk(self) -> tuple[Image, Floats]:
        """Antialias by area averaging, which `warpAffine` does not do."""
        before = np.array(self._pixels.shape[1::-1])
        after = np.maximum(1, np.rint(before * self._scale)).astype(int)
        small = cv2.resize(self._pixels, after.tolist(), interpolation=cv2.INTER_AREA)
        return np.asarray(small), (self._points + 0.5) * after / before - 0.5


def similarity(source: Floats, target: Floats) -> Floats:
    """The 2x3 rotation, scale and shift that best maps `source` onto `target` (least squares)."""
    start, end = source @ np.array([1, 1j]), target @ np.array([1, 1j])
    centred = start - start.mean()
    turn = np.vdot(centred, end - end.mean()) / np.vdot(centred, centred)
    shift = end.mean() - turn * start.mean()
    return np.array(
        [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]], np.float32
    )
