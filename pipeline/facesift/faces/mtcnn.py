"""The MTCNN cascade (Zhang et al., 2016): P-Net proposes, R-Net prunes, O-Net marks points."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facesift.core.records import Floats, Image, Indices
from facesift.faces import boxes as geometry
from facesift.faces.pyramid import TurnedView
from facesift.inference.runtime import Network

WEIGHTS = Path(__file__).with_name("weights")
INPUT = "pixels"

_PNET_WINDOW, _PNET_STRIDE = 12, 2
_RNET_SIDE, _ONET_SIDE = 24, 48
# facenet-pytorch has 0.6 for P-Net and an overlap of 0.7, which send more boxes on to the
# costlier nets and find hardly any more faces.
_PNET_THRESHOLD, _RNET_THRESHOLD, ONET_THRESHOLD = 0.7, 0.7, 0.7
_RNET_OVERLAP = 0.4
_PYRAMID_STEP = 0.709
# These three bound time and memory on a huge frame searched for tiny faces.
_STRIP_PIXELS = 200_000
_PROPOSALS_PER_LEVEL = 4096
_PATCHES_PER_RUN = 16


@dataclass(frozen=True)
class Detections:
    boxes: Floats  # [N, 4]
    points: Floats  # [N, 5, 2]: the eyes, the nose, the corners of the mouth
    confidences: Floats  # [N]

    def take(self, rows: Indices) -> "Detections":
        return Detections(self.boxes[rows], self.points[rows], self.confidences[rows])

    def distinct(self) -> "Detections":
        """One detection for each face: the most confident."""
        return self.take(geometry.suppress_nested(self.boxes, self.confidences, 0.7))


class Mtcnn:
    def __init__(self) -> None:
        self._pnet, self._rnet, self._onet = (
            Network(WEIGHTS / f"{name}.onnx", INPUT) for name in ("pnet", "rnet", "onet")
        )

    def propose(self, image: TurnedView, min_face: float) -> Floats:
        levels = [self._scan(image.whole(scale), scale) for scale in _scales(image, min_face)]
        table = np.vstack([np.empty((0, 9), np.float32), *levels])
        table = table[geometry.suppress(table[:, :4], table[:, 8], 0.7)]
        return geometry.shifted(table[:, :4], table[:, 4:8])

    def confirm(self, image: TurnedView, proposals: Floats) -> Detections:
        found = self.examine(image, self._prune(image, proposals))
        return found.take(np.flatnonzero(found.confidences > ONET_THRESHOLD)).distinct()

    def examine(self, image: TurnedView, boxes: Floats) -> Detections:
        """O-Net's opinion of every box, however low."""
        windows = geometry.squared(boxes)
        if not len(windows):
            return Detections(windows, np.empty((0, 5, 2), np.float32), np.empty(0, np.float32))
        offsets, marks, confidences = _run_on_patches(self._onet, image, windows, _ONET_SIDE)
        within_window = marks.reshape(-1, 2, 5).transpose(0, 2, 1)
        points = windows[:, None, :2] + within_window * geometry.sizes(windows)[:, None]
        return Detections(geometry.shifted(windows, offsets), points, confidences)

    def _scan(self, level: Image, scale: float) -> Floats:
        """Rows of window (4), offsets (4) and confidence, in the pixels of the whole image."""
        strips = [self._pnet.run(strip[None]) for strip in _strips(level)]
        offsets = np.concatenate([offsets[0] for offsets, _ in strips], axis=1)
        confidences = np.concatenate([confidences[0] for _, confidences in strips])
        rows, columns = np.nonzero(confidences >= _PNET_THRESHOLD)
        corners = np.array([columns, rows]) * _PNET_STRIDE
        windows = np.concatenate([corners, corners + _PNET_WINDOW]) / scale
        parts = [windows, offsets[:, rows, columns], confidences[None, rows, columns]]
        table = np.concatenate(parts, dtype=np.float32).T
        table = table[np.argsort(-table[:, 8])[:_PROPOSALS_PER_LEVEL]]
        return table[geometry.suppress(table[:, :4], table[:, 8], 0.5)]

    def _prune(self, image: TurnedView, boxes: Floats) -> Floats:
        windows = geometry.squared(boxes)
        if not len(windows):
            return windows
        offsets, confidences = _run_on_patches(self._rnet, image, windows, _RNET_SIDE)
        kept = np.flatnonzero(confidences > _RNET_THRESHOLD)
        kept = kept[geometry.suppress(windows[kept], confidences[kept], _RNET_OVERLAP)]
        return geometry.shifted(windows[kept], offsets[kept])


def _scales(image: TurnedView, min_face: float) -> Iterator[float]:
    scale = _PNET_WINDOW / min_face
    while min(image.width, image.height) * scale >= _PNET_WINDOW:
        yield scale
        scale *= _PYRAMID_STEP


def _strips(level: Image) -> Iterator[Image]:
    """Bands that overlap just enough for their P-Net maps to join without a seam."""
    overlap = _PNET_WINDOW - _PNET_STRIDE
    step = max(1, _STRIP_PIXELS // level.shape[1] // _PNET_STRIDE) * _PNET_STRIDE
    for top in range(0, level.shape[0] - overlap, step):
        yield level[top : top + step + overlap]


def _run_on_patches(net: Network, image: TurnedView, windows: Floats, side: int) -> list[Floats]:
    runs = [
        net.run(image.squares(windows[start : start + _PATCHES_PER_RUN], side))
        for start in range(0, len(windows), _PATCHES_PER_RUN)
    ]
    return [np.concatenate(output) for output in zip(*runs, strict=True)]
