"""An image, or squares of it, at any smaller size and any quarter turn."""

import math

import cv2
import numpy as np

from facesift.core.records import Floats, Image

UPRIGHT, TURNS = 0, range(4)  # quarter turns anticlockwise


class ImagePyramid:
    """Halving is fast and antialiases. What shrinking is left, under two times, is bilinear."""

    def __init__(self, image: Image) -> None:
        self.height, self.width = image.shape[:2]
        self._halvings = [image]

    def whole(self, scale: float) -> Image:
        """A point (x, y) of the image is at (x, y) times `scale` in the result."""
        level = self._level_for(scale)
        while len(self._halvings) <= level:
            self._halvings.append(_halved(self._halvings[-1]))
        rest = scale * 2**level
        return np.asarray(cv2.resize(self._halvings[level], None, fx=rest, fy=rest))

    def squares(self, windows: Floats, side: int) -> Image:
        """[N, side, side, 3]. What lies outside the image is black."""
        patches = np.empty((len(windows), side, side, 3), np.uint8)
        for patch, (left, top, right, _) in zip(patches, windows.tolist(), strict=True):
            width = max(right - left, 1)
            level = self._level_for(side / width)
            source, x, y = self._around(left, top, width, level)
            scale = side / width
            rest = scale * 2**level
            # OpenCV counts from the centre of the first pixel, and boxes from its corner.
            across, down = (rest - 1) / 2 + (x - left) * scale, (rest - 1) / 2 + (y - top) * scale
            matrix = np.array([[rest, 0, across], [0, rest, down]])
            cv2.warpAffine(source, matrix, (side, side), patch)
        return patches

    def _level_for(self, scale: float) -> int:
        """The smallest halving that is no smaller than `scale`."""
        return max(0, int(math.log2(min(1 / scale, self.width, self.height))))

    def _around(self, left: float, top: float, width: float, level: int) -> tuple[Image, int, int]:
        """A halving, or if none is made yet, its part around this square; and where that starts."""
        if level < len(self._halvings):
            return self._halvings[level], 0, 0
        step = 2**level
        x, y = (
            max(0, min(int(start) - step, limit - step)) // step * step
            for start, limit in ((left, self.width), (top, self.height))
        )
        reach = int(width) + 4 * step
        part = self._halvings[0][y : y + reach, x : x + reach]
        for _ in range(level):
            part = _halved(part)
        return part, x, y


def _halved(image: Image) -> Image:
    height, width = (side // 2 for side in image.shape[:2])
    even = image[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))


class TurnedView:
    """MTCNN knows only upright faces. This turns just the pixels that are asked for."""

    def __init__(self, pyramid: ImagePyramid, turn: int = UPRIGHT) -> None:
        self._pyramid, self._turn = pyramid, turn
        sides = pyramid.width, pyramid.height
        self.width, self.height = sides[::-1] if turn % 2 else sides

    def whole(self, scale: float) -> Image:
        return np.ascontiguousarray(np.rot90(self._pyramid.whole(scale), self._turn))

    def squares(self, windows: Floats, side: int) -> Image:
        patches = self._pyramid.squares(self.boxes_in_frame(windows), side)
        return np.ascontiguousarray(np.rot90(patches, self._turn, (1, 2)))

    def points_in_frame(self, points: Floats) -> Floats:
        return _turned(points, -self._turn % 4, self.width, self.height)

    def boxes_in_frame(self, boxes: Floats) -> Floats:
        return _turned_boxes(boxes, -self._turn % 4, self.width, self.height)

    def boxes_in_view(self, boxes: Floats) -> Floats:
        return _turned_boxes(boxes, self._turn, self._pyramid.width, self._pyramid.height)


def _turned(points: Floats, turn: int, width: int, height: int) -> Floats:
    for _ in range(turn):
        points = np.stack([points[..., 1], width - points[..., 0]], axis=-1)
        width, height = height, width
    return points


def _turned_boxes(boxes: Floats, turn: int, width: int, height: int) -> Floats:
    if not turn:
        return boxes
    return np.sort(_turned(boxes.reshape(-1, 2, 2), turn, width, height), axis=1).reshape(-1, 4)
