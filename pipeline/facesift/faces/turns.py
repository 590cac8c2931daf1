"""A frame seen a quarter, half or three quarters turned, since MTCNN knows only upright faces."""

import numpy as np

from facesift.core.records import Floats, Image
from facesift.faces.pyramid import ImagePyramid

UPRIGHT, TURNS = 0, range(4)  # quarter turns anticlockwise


class TurnedView:
    """It has coordinates of its own, and turns only the pixels that are asked for."""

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
