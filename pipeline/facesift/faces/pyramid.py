"""An image, or squares of it, at any smaller size, for little more than the pixels asked for."""

import cv2
import numpy as np

from facesift.core.records import Floats, Image


class ImagePyramid:
    """Halving is fast and antialiases. What shrinking is left, under two times, is bilinear."""

    def __init__(self, image: Image) -> None:
        self.height, self.width = image.shape[:2]
        self._halvings = [image]

    def whole(self, scale: float) -> Image:
        """A point (x, y) of the image is at (x, y) times `scale` in the result."""
        source, rest = self._nearest(scale)
        return np.asarray(cv2.resize(source, None, fx=rest, fy=rest))

    def outline(self, size: tuple[int, int]) -> Image:
        """The whole image, squeezed into very few pixels."""
        source, _ = self._nearest(max(size[0] / self.width, size[1] / self.height))
        return np.asarray(cv2.resize(source, size))

    def squares(self, windows: Floats, side: int) -> Image:
        """[N, side, side, 3]. What lies outside the image is black."""
        patches = np.empty((len(windows), side, side, 3), np.uint8)
        for patch, (left, top, right, _) in zip(patches, windows.tolist(), strict=True):
            scale = side / max(right - left, 1)
            source, rest = self._nearest(scale)
            # OpenCV counts from the centre of the first pixel, and boxes from its corner.
            shift = (rest - 1) / 2
            matrix = np.array([[rest, 0, shift - left * scale], [0, rest, shift - top * scale]])
            cv2.warpAffine(source, matrix, (side, side), patch)
        return patches

    def _nearest(self, scale: float) -> tuple[Image, float]:
        """The smallest halving that is no smaller than `scale`, and what scaling it still needs."""
        level = 0
        while scale <= 0.5 and min(self._halvings[level].shape[:2]) > 1:
            if level + 1 == len(self._halvings):
                self._halvings.append(_halved(self._halvings[level]))
            level, scale = level + 1, scale * 2
        return self._halvings[level], scale


def _halved(image: Image) -> Image:
    height, width = (side // 2 for side in image.shape[:2])
    even = image[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
