"""Which faces of a frame are screened: found on a shrunken copy, refined at full size."""

import numpy as np

from facesift.faces import boxes as geometry
from facesift.faces.mtcnn import ONET_THRESHOLD, Detections, Mtcnn, shrink
from facesift.records import Face, Image

# The frame is shrunk until the smallest wanted face is this many pixels.
_SHRUNKEN_FACE = 20
# A frame takes its highest face score, so one patch of foliage could rank a real video first.
_MIN_CONFIDENCE = 0.9


class FaceFinder:
    def __init__(self) -> None:
        self._mtcnn = Mtcnn()

    def find(self, image: Image, min_face: float) -> list[Face]:
        """Every face whose box has a side of at least `min_face` pixels, largest first."""
        found = self._refine(image, self._detect_shrunken(image, min_face)).distinct()
        faces = [
            Face(box, points, float(confidence))
            for box, points, confidence in zip(
                found.boxes, found.points, found.confidences, strict=True
            )
            if confidence >= _MIN_CONFIDENCE and geometry.sizes(box).max() >= min_face
        ]
        return sorted(faces, key=lambda face: -geometry.sizes(face.box).prod())

    def _detect_shrunken(self, image: Image, min_face: float) -> Detections:
        scale = min(1.0, _SHRUNKEN_FACE / min_face)
        small = shrink(image, scale)
        found = self._mtcnn.detect(small, min_face * scale)
        to_full = np.divide(image.shape[1::-1], small.shape[1::-1], dtype=np.float32)
        return Detections(
            found.boxes * np.tile(to_full, 2), found.points * to_full, found.confidences
        )

    def _refine(self, image: Image, coarse: Detections) -> Detections:
        fine = self._mtcnn.examine(image, coarse.boxes)
        # A second look that finds nothing must not move or lose a face that the first was sure of.
        seen = fine.confidences > ONET_THRESHOLD
        return Detections(
            np.where(seen[:, None], fine.boxes, coarse.boxes),
            np.where(seen[:, None, None], fine.points, coarse.points),
            np.maximum(fine.confidences, coarse.confidences),
        )
