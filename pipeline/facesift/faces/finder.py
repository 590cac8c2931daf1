"""Which faces of a frame are screened, and where exactly their points are."""

import numpy as np

from facesift.core.records import Face, Image
from facesift.faces import boxes as geometry
from facesift.faces.mtcnn import ONET_THRESHOLD, Detections, Mtcnn
from facesift.faces.pyramid import ImagePyramid

# P-Net's smallest window, in smallest faces. It sees a face that does not quite fill its window,
# and its cost falls with the square of this.
_FIRST_WINDOW = 1.2
# A frame takes its highest face score, so one patch of foliage could rank a real video first.
_MIN_CONFIDENCE = 0.9


class FaceFinder:
    def __init__(self) -> None:
        self._mtcnn = Mtcnn()

    def find(self, image: Image, min_face: float) -> list[Face]:
        """Every face whose box has a side of at least `min_face` pixels, largest first."""
        pyramid = ImagePyramid(image)
        found = self._refine(
            pyramid, self._mtcnn.detect(pyramid, min_face * _FIRST_WINDOW)
        ).distinct()
        faces = [
            Face(box, points, float(confidence))
            for box, points, confidence in zip(
                found.boxes, found.points, found.confidences, strict=True
            )
            if confidence >= _MIN_CONFIDENCE and geometry.sizes(box).max() >= min_face
        ]
        return sorted(faces, key=lambda face: -geometry.sizes(face.box).prod())

    def _refine(self, image: ImagePyramid, coarse: Detections) -> Detections:
        fine = self._mtcnn.examine(image, coarse.boxes)
        # A second look that finds nothing must not move or lose a face that the first was sure of.
        seen = fine.confidences > ONET_THRESHOLD
        return Detections(
            np.where(seen[:, None], fine.boxes, coarse.boxes),
            np.where(seen[:, None, None], fine.points, coarse.points),
            np.maximum(fine.confidences, coarse.confidences),
        )
