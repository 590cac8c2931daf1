"""The MTCNN cascade (Zhang et al., 2016): P-Net proposes, R-Net prunes, O-Net marks points."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from facesift.faces import boxes as geometry
from facesift.inference import Network
from facesift.records import Floats, Image, Indices

WEIGHTS = Path(__file__).with_name("weights")
INPUT = "pixels"

_PNET_WINDOW, _PNET_STRIDE = 12, 2
_RNET_SIDE, _ONET_SIDE = 24, 48
_PNET_THRESHOLD, _RNET_THRESHOLD, ONET_THRESHOLD = 0.6, 0.7, 0.7
_PYRAMID_STEP = 0.709
# These three bound time and memory on a huge frame searched for tiny faces.
_STRIP_PIXELS = 500_000
_PROPOSALS_PER_LEVEL = 4096
_PATCHES_PER_RUN = 128


@dataclass(frozen=True)
class Detections:
    boxes: Floats  # [N, 4]
    points: Floats  # [N, 5, 2]: the eyes, the nose, the corners of the mouth
    confidences: Floats  # [N]

    def take(self, rows: Indices) -> "Detections":
        return Detections(self.boxes[rows], self.points[rows], self.confidences[rows])

    def distinct(self) -> "Detections":
        """One detection for each face: the most confident."""
        return self.take(
            geometry.suppress(self.boxes, self.confidences, 0.7, geometry.over_smaller)
        )


class Mtcnn:
    def __init__(self) -> None:
        self._pnet, self._rnet, self._onet = (
            Network(WEIGHTS / f"{name}.onnx", INPUT) for name in ("pnet", "rnet", "onet")
        )

    def detect(self, image: Image, min_face: float) -> Detections:
        found = self.examine(image, self._prune(image, self._propose(image, min_face)))
        return found.take(np.flatnonzero(found.confidences > ONET_THRESHOLD)).distinct()

    def examine(self, image: Image, boxes: Floats) -> Detections:
        """O-Net's opinion of every box, however low."""
        windows = _windows(boxes)
        offsets, marks, confidences = _run_on_patches(self._onet, image, windows, _ONET_SIDE)
        within_window = marks.reshape(-1, 2, 5).transpose(0, 2, 1)
        points = windows[:, None, :2] + within_window * geometry.sizes(windows)[:, None]
        return Detections(geometry.shifted(windows, offsets), points, confidences)

    def _propose(self, image: Image, min_face: float) -> Floats:
        levels = [self._scan(level, image) for level in _pyramid(image, min_face)]
        table = np.vstack([np.empty((0, 9), np.float32), *levels])
        table = table[geometry.suppress(table[:, :4], table[:, 8], 0.7)]
        return geometry.shifted(table[:, :4], table[:, 4:8])

    def _scan(self, level: Image, image: Image) -> Floats:
        """Rows of window (4), offsets (4) and confidence, in the pixels of `image`."""
        strips = [self._pnet.run(strip[None]) for strip in _strips(level)]
        offsets = np.concatenate([offsets[0] for offsets, _ in strips], axis=1)
        confidences = np.concatenate([confidences[0] for _, confidences in strips])
        rows, columns = np.nonzero(confidences >= _PNET_THRESHOLD)
        corners = np.column_stack([columns, rows]) * _PNET_STRIDE
        to_image = np.tile(np.divide(image.shape[1::-1], level.shape[1::-1]), 2)
        windows = np.hstack([corners, corners + _PNET_WINDOW]) * to_image
        table = np.column_stack([windows, offsets[:, rows, columns].T, confidences[rows, columns]])
        table = table[np.argsort(-table[:, 8])[:_PROPOSALS_PER_LEVEL]].astype(np.float32)
        return table[geometry.suppress(table[:, :4], table[:, 8], 0.5)]

    def _prune(self, image: Image, boxes: Floats) -> Floats:
        windows = _windows(boxes)
        offsets, confidences = _run_on_patches(self._rnet, image, windows, _RNET_SIDE)
        kept = np.flatnonzero(confidences > _RNET_THRESHOLD)
        kept = kept[geometry.suppress(windows[kept], confidences[kept], 0.7)]
        return geometry.shifted(windows[kept], offsets[kept])


def shrink(image: Image, scale: float) -> Image:
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))


def _pyramid(image: Image, min_face: float) -> Iterator[Image]:
    scale = _PNET_WINDOW / min_face
    while min(image.shape[:2]) * scale >= _PNET_WINDOW:
        yield shrink(image, scale)
        scale *= _PYRAMID_STEP


def _strips(level: Image) -> Iterator[Image]:
    """Bands that overlap just enough for their P-Net maps to join without a seam."""
    overlap = _PNET_WINDOW - _PNET_STRIDE
    step = max(1, _STRIP_PIXELS // level.shape[1] // _PNET_STRIDE) * _PNET_STRIDE
    for top in range(0, level.shape[0] - overlap, step):
        yield level[top : top + step + overlap]


def _windows(boxes: Floats) -> Floats:
    """The whole-pixel squares that R-Net and O-Net look through."""
    windows = np.rint(geometry.squared(boxes))
    windows[:, 2:] = np.maximum(windows[:, 2:], windows[:, :2] + 1)
    return windows


def _run_on_patches(net: Network, image: Image, windows: Floats, side: int) -> list[Floats]:
    # With no window, one blank patch still gives each output its shape.
    patches = np.zeros((max(1, len(windows)), side, side, 3), np.uint8)
    for patch, window in zip(patches, windows.astype(int).tolist(), strict=False):
        _fill(patch, image, *window)
    runs = [
        net.run(patches[start : start + _PATCHES_PER_RUN])
        for start in range(0, len(patches), _PATCHES_PER_RUN)
    ]
    return [np.concatenate(output)[: len(windows)] for output in zip(*runs, strict=True)]


def _fill(patch: Image, image: Image, left: int, top: int, right: int, bottom: int) -> None:
    """What lies outside the image stays black: stretching the rest would misplace the points."""
    height, width = image.shape[:2]
    x0, y0, x1, y1 = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
    across, down = len(patch) / (right - left), len(patch) / (bottom - top)
    u0, u1 = round((x0 - left) * across), round((x1 - left) * across)
    v0, v1 = round((y0 - top) * down), round((y1 - top) * down)
    if u1 > u0 and v1 > v0:
        patch[v0:v1, u0:u1] = cv2.resize(
            image[y0:y1, x0:x1], (u1 - u0, v1 - v0), interpolation=cv2.INTER_AREA
        )
