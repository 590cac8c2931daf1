"""How hard to look at each frame of a video.

Known faces are followed from their last boxes. The whole frame is searched now and then, and on
any doubt. Small and turned faces cost several times as much to search for, so that is rarer still.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from facesift.core.records import Face, Frame, Image
from facesift.core.settings import NEIGHBOURING_FRAMES, NEIGHBOURING_S, Settings
from facesift.faces import boxes as geometry
from facesift.faces.finder import SURE, FaceFinder, boxes_of, distinct
from facesift.faces.pyramid import TURNS, UPRIGHT, ImagePyramid

# Frames from one thorough search to the next.
_THOROUGH_USUALLY, _THOROUGH_IN_DOUBT = 12, 6
_SEARCH_IF_EMPTY = 2  # frames from one search to the next, with no face in view
_TURNED_BESIDE_OTHERS = 2.5  # beside a sure face, a turned one is sought only if so much larger
_BEYOND_DOUBT = 0.995  # under this, a face may be a better one the other way up
_SURE_IF_SMALL = 0.97  # there are so many more small windows that more are false
_GLIMPSE_PX = 24  # faces this small are looked for once, so that the row can tell of them
_PICKED, _OUTLINE = (192, 128), (24, 16)
_CHANGED_CELL, _CHANGED_PICTURE = 16, 0.5  # of 255, and the share of cells
_MISSING_BEYOND_THOSE_IN_VIEW = 2


class FaceSearch:
    """One video's frames, in order. The first gets the most thorough search."""

    def __init__(self, finder: FaceFinder, settings: Settings) -> None:
        self._finder, self._settings = finder, settings
        self._in_view: list[Face] = []
        self._missing: list[Face] = []  # they are likely to come back where they were
        self._surest: Face | None = None  # so far, which shows the video's way up
        self._searched: Image | None = None  # the outline of the frame last searched
        self._searched_s = self._previous_s = -math.inf
        self._since_search = self._since_thorough = 0

    def faces(self, frame: Frame) -> list[Face]:
        """Largest first. Some may be under the minimum size."""
        pyramid = ImagePyramid(frame.image)
        known = self._in_view + self._missing
        found = self._follow(pyramid, known)
        outline = _outline(frame.image)
        self._since_search += 1
        self._since_thorough += 1

        changed = self._has_changed(outline)
        wait = _THOROUGH_IN_DOUBT if changed or not found else _THOROUGH_USUALLY
        thorough = self._is_first or self._since_thorough >= wait
        # A faint face comes and goes, and a sure one has moved.
        lost = [face for face in _without(self._in_view, found) if face.confidence >= SURE]
        if thorough or changed or lost or self._is_due(frame.time_s, found):
            size = self._size_to_search(pyramid, lost, thorough=thorough)
            turns = {UPRIGHT, *(face.turn for face in known)}
            found = self._search(pyramid, size, turns, found)
            if thorough:
                found = self._search_other_turns(pyramid, turns, found, changed=changed)
                self._since_thorough = 0
            found = self._set_upright(pyramid, found, found if thorough else _without(found, known))
            self._searched, self._searched_s, self._since_search = outline, frame.time_s, 0

        self._in_view = found
        self._missing = _without(known, found)[: len(found) + _MISSING_BEYOND_THOSE_IN_VIEW]
        contenders = [*found, self._surest] if self._surest else found
        self._surest = max(contenders, key=lambda face: face.confidence, default=None)
        self._previous_s = frame.time_s
        return found

    @property
    def _is_first(self) -> bool:
        return self._searched is None

    def _has_changed(self, outline: Image) -> bool:
        """A cut, a pan, or much movement."""
        if self._searched is None:
            return True
        cells = cv2.absdiff(outline, self._searched).max(axis=2)
        return bool(np.mean(cells > _CHANGED_CELL) > _CHANGED_PICTURE)

    def _is_due(self, time_s: float, found: Sequence[Face]) -> bool:
        """Whether someone could otherwise come and go before the next search."""
        next_s = 2 * time_s - self._previous_s
        most_frames = NEIGHBOURING_FRAMES if found else _SEARCH_IF_EMPTY
        return self._since_search >= most_frames or next_s - self._searched_s > NEIGHBOURING_S

    def _quick_size(self, pyramid: ImagePyramid) -> float:
        return self._settings.min_face_in(pyramid.width, pyramid.height)

    def _size_to_search(
        self, pyramid: ImagePyramid, lost: Sequence[Face], *, thorough: bool
    ) -> float:
        quick, smallest = self._quick_size(pyramid), self._settings.smallest_face
        if self._is_first and not self._settings.min_face:
            return min(smallest, max(_GLIMPSE_PX, quick / 2))
        return smallest if thorough or any(face.side < quick for face in lost) else quick

    def _follow(self, pyramid: ImagePyramid, known: Sequence[Face]) -> list[Face]:
        found = []
        for turn in sorted({face.turn for face in known}):
            boxes = boxes_of([face for face in known if face.turn == turn])
            found += self._finder.follow(pyramid, boxes, turn)
        return self._distinct(found)

    def _search(
        self, pyramid: ImagePyramid, size: float, turns: set[int], found: list[Face]
    ) -> list[Face]:
        for turn in sorted(turns):
            sure = [face for face in found if face.confidence >= _BEYOND_DOUBT]
            found = self._joined(pyramid, found, self._finder.search(pyramid, size, turn, sure))
        return found

    def _search_other_turns(
        self, pyramid: ImagePyramid, searched: set[int], found: list[Face], *, changed: bool
    ) -> list[Face]:
        size = self._quick_size(pyramid)
        if any(face.confidence >= SURE for face in found):
            if not changed:
                return found
            size *= _TURNED_BESIDE_OTHERS
        elif self._is_first:
            size = self._settings.smallest_face
        return self._search(pyramid, size, set(TURNS) - searched, found)

    def _set_upright(
        self, pyramid: ImagePyramid, found: list[Face], checked: Sequence[Face]
    ) -> list[Face]:
        doubted = [face for face in checked if face.confidence < _BEYOND_DOUBT]
        for turn in TURNS:
            if others := [face for face in doubted if face.turn != turn]:
                turned = self._finder.confirm(pyramid, boxes_of(others), turn)
                found = self._joined(pyramid, found, turned)
        return found

    def _joined(self, pyramid: ImagePyramid, found: list[Face], new: Sequence[Face]) -> list[Face]:
        """A small or turned face has to be surer than others, the first time."""
        quick = self._quick_size(pyramid)
        credible = [
            face
            for face in new
            if (face.turn == UPRIGHT or face.confidence >= SURE)
            and (face.side >= quick or face.confidence >= _SURE_IF_SMALL)
        ]
        return self._distinct(found + credible) if credible else found

    def _distinct(self, faces: Sequence[Face]) -> list[Face]:
        return distinct(faces, self._surest.turn if self._surest else UPRIGHT)


def _outline(image: Image) -> Image:
    """Too coarse for a shaking camera to change. Picking pixels first spares reading them all."""
    picked = cv2.resize(image, _PICKED, interpolation=cv2.INTER_NEAREST)
    return np.asarray(cv2.resize(picked, _OUTLINE, interpolation=cv2.INTER_AREA))


def _without(faces: Sequence[Face], others: Sequence[Face]) -> list[Face]:
    """Those whose place none of the others has taken."""
    taken = boxes_of(others)
    return [face for face in faces if geometry.over_union(face.box, taken).max(initial=0) < 0.2]
