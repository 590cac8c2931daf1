"""The faces of one picture, and where exactly their points are."""

from collections.abc import Sequence

import numpy as np

from facesift.core.records import Face, Floats, Image
from facesift.faces import boxes as geometry
from facesift.faces.mtcnn import ONET_THRESHOLD, Mtcnn
from facesift.faces.pyramid import ImagePyramid
from facesift.faces.turns import TURNS, UPRIGHT, TurnedView

# P-Net's smallest window, in smallest faces. It sees a face that does not quite fill its window,
# and its cost falls with the square of this.
_FIRST_WINDOW = 1.2
# MTCNN's usual 0.7 lets foliage and texture through.
_MIN_CONFIDENCE = 0.9
# Seen the wrong way up, a face often passes that, and seldom this.
SURE = 0.99
_DOUBT_OF_ANOTHER_TURN = 5  # times that of the same confidence the usual way up
_WITHIN_A_FACE = 0.6  # of a proposal's area
_SAME_FACE = 0.5  # overlap over union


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
        # A second look gives steadier points. The box stays, so that `at` can repeat that look.
        second = self._mtcnn.examine(view, first.boxes)
        seen = second.confidences > ONET_THRESHOLD
        points = view.points_in_frame(np.where(seen[:, None, None], second.points, first.points))
        confidences = np.maximum(first.confidences, second.confidences).tolist()
        found = zip(view.boxes_in_frame(first.boxes), points, confidences, strict=True)
        return [Face(*face, turn) for face in found if face[2] >= _MIN_CONFIDENCE]

    def at(self, pyramid: ImagePyramid, box: Floats) -> Face | None:
        """The face that was found with this box, whichever way up."""
        faces = []
        for turn in TURNS:
            view = TurnedView(pyramid, turn)
            look = self._mtcnn.examine(view, view.boxes_in_view(box[None]))
            overlap = geometry.over_union(box, view.boxes_in_frame(look.boxes))[0]
            if look.confidences[0] > ONET_THRESHOLD and overlap >= _SAME_FACE:
                points = view.points_in_frame(look.points[0])
                faces.append(Face(box, points, float(look.confidences[0]), turn))
        return min(faces, key=lambda face: _doubt(face, UPRIGHT), default=None)


def boxes_of(faces: Sequence[Face]) -> Floats:
    return np.array([face.box for face in faces], np.float32).reshape(-1, 4)


def distinct(faces: Sequence[Face], usual_turn: int = UPRIGHT) -> list[Face]:
    """The most confident of those that overlap, largest first."""
    boxes, doubts = boxes_of(faces), np.array([_doubt(face, usual_turn) for face in faces])
    kept = geometry.suppress_nested(boxes, -doubts, 0.7)
    return [faces[at] for at in sorted(kept, key=lambda at: -geometry.sizes(boxes[at]).prod())]


def _doubt(face: Face, usual_turn: int) -> float:
    return (1 - face.confidence) * (1 if face.turn == usual_turn else _DOUBT_OF_ANOTHER_TURN)
