"""Arithmetic on boxes, which are rows of (left, top, right, bottom)."""

import cv2
import numpy as np

from facesift.core.records import Floats, Indices


def sizes(boxes: Floats) -> Floats:
    return boxes[..., 2:] - boxes[..., :2]


def squared(boxes: Floats) -> Floats:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    half_sides = sizes(boxes).max(axis=1, keepdims=True) / 2
    return np.hstack([centres - half_sides, centres + half_sides])


def shifted(boxes: Floats, offsets: Floats) -> Floats:
    """Move each edge by its offset, a share of the box's own width or height."""
    return boxes + offsets * np.tile(sizes(boxes), 2)


def over_union(box: Floats, others: Floats) -> Floats:
    shared = _intersection(box, others)
    return shared / (_area(box) + _area(others) - shared)


def share_within(box: Floats, others: Floats) -> Floats:
    """How much of each of the others lies in the box."""
    return _intersection(box, others) / np.maximum(_area(others), 1)


def suppress(boxes: Floats, scores: Floats, limit: float) -> Indices:
    """Non-maximum suppression: the boxes that no better one overlaps by more than `limit`."""
    rectangles = np.hstack([boxes[:, :2], sizes(boxes)]).tolist()
    return np.array(cv2.dnn.NMSBoxes(rectangles, scores.tolist(), 0, limit), np.intp)


def suppress_nested(boxes: Floats, scores: Floats, limit: float) -> Indices:
    """The same, with overlap as a share of the smaller box and not of the union."""
    waiting, areas = np.argsort(-scores, kind="stable"), _area(boxes)
    kept = []
    while len(waiting):
        best, rest = waiting[0], waiting[1:]
        kept.append(best)
        shared = _intersection(boxes[best], boxes[rest])
        waiting = rest[shared <= limit * np.minimum(areas[best], areas[rest])]
    return np.array(kept, dtype=np.intp)


def _area(boxes: Floats) -> Floats:
    area: Floats = (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])
    return area


def _intersection(box: Floats, others: Floats) -> Floats:
    sides = np.minimum(box[..., 2:], others[:, 2:]) - np.maximum(box[..., :2], others[:, :2])
    sides = np.maximum(sides, 0)
    shared: Floats = sides[:, 0] * sides[:, 1]
    return shared
