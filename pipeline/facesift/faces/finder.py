"""The faces of one picture, and where exactly their points are."""

from collections.abc import Sequence

import numpy as np

from facesift.core.records import Face, Floats, Image
from facesift.faces import boxes as geometry
from facesift.faces.mtcnn import ONET_THRESHOLD, Mtcnn
from facesift.faces.pyramid import UPRIGHT, ImagePyramid, TurnedView

# P-Net's smallest window, in smallest faces. It sees a face that does not quite fill its window,
# and its cost falls with the square of this.
_FIRST_WINDOW = 1.2
# MTCNN's usual 0.7 lets foliage and texture through.
_MIN_CONFIDENCE = 0.9
# Seen the wrong way up, a face often passes that, and seldom this.
SURE = 0.99
_DOUBT_OF_ANOTHER_TURN = 5  # times that of the same confidence the usual way up
_WITHIN_A_FACE = 0.6  # of a proposal's area
_STEADY = 0.85  # overlap over union


class FaceFinder:
    def __init__(self) -> None:
        self._mtcnn = Mtcnn()

    def find(self, image: Image, min_face: float) -> list[Face]:
        """Every upright face whose box has a side of at least `min_face` pixels, largest first."""
        found = distinct(self.search(ImagePyramid(image), min_face, UPRIGHT))
        return [face for face in found if face.side >= min_face]

    def search(
        self, pyramid: ImagePyramid, min_face: float, turn: int, known: Sequence[Face] = ()
    ) -> list[Face]:
        """The whole cascade, but for where the known faces are. It may see smaller faces too."""
        view = TurnedView(pyramid, turn)
        proposals = view.boxes_in_frame(self._mtcnn.propose(view, min_face * _FIRST_WINDOW))
        for face in known:
            proposals = proposals[geometry.share_within(face.box, proposals) < _WITHIN_A_FACE]
        return self.confirm(pyramid, proposals, turn)

    def confirm(self, pyramid: ImagePyramid, boxes: Floats, turn: int) -> list[Face]:
        """The faces at or near these boxes, for a tenth of the cost of a search."""
        view = TurnedView(pyramid, turn)
        first = self._mtcnn.confirm(view, view.boxes_in_view(boxes))
        # A second look gives steadier points.
        second = self._mtcnn.examine(view, first.boxes)
        seen = second.confidences > ONET_THRESHOLD
        points = view.points_in_frame(np.where(seen[:, None, None], second.points, first.points))
        confidences = np.maximum(first.confidences, second.confidences).tolist()
        found = zip(view.boxes_in_frame(first.boxes), points, confidences, strict=True)
        return [Face(*face, turn) for face in found if face[2] >= _MIN_CONFIDENCE]

    def follow(self, pyramid: ImagePyramid, boxes: Floats, turn: int) -> list[Face]:
        """The faces that had these boxes. One look is enough for a face that has hardly moved."""
        looks = self._look(pyramid, boxes, turn)
        steady = np.array([face.confidence >= SURE and fit >= _STEADY for face, fit in looks])
        faces = [face for (face, _), kept in zip(looks, steady, strict=True) if kept]
        return faces if steady.all() else faces + self.confirm(pyramid, boxes[~steady], turn)

    def _look(self, pyramid: ImagePyramid, boxes: Floats, turn: int) -> list[tuple[Face, float]]:
        """O-Net's face for each box as it is, and how well the box that it would give fits that."""
        view = TurnedView(pyramid, turn)
        seen = self._mtcnn.examine(view, view.boxes_in_view(boxes))
        fits = geometry.over_union(boxes, view.boxes_in_frame(seen.boxes)).tolist()
        faces = zip(
            boxes, view.points_in_frame(seen.points), seen.confidences.tolist(), strict=True
        )
        return [(Face(*face, turn), fit) for face, fit in zip(faces, fits, strict=True)]


def boxes_of(faces: Sequence[Face]) -> Floats:
    return np.array([face.box for face in faces], np.float32).reshape(-1, 4)


def distinct(faces: Sequence[Face], usual_turn: int = UPRIGHT) -> list[Face]:
    """The most confident of those that overlap, largest first."""
    boxes, doubts = boxes_of(faces), np.array([_doubt(face, usual_turn) for face in faces])
    kept = geometry.suppress_nested(boxes, -doubts, 0.7)
    return [faces[at] for at in sorted(kept, key=lambda at: -geometry.sizes(boxes[at]).prod())]


def _doubt(face: Face, usual_turn: int) -> float:
    return (1 - face.confidence) * (1 if face.turn == usual_turn else _DOUBT_OF_ANOTHER_TURN)
