"""Reading two edits of the same footage again, to set their faces side by side."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from facesift.core.records import ScoredFace, Video
from facesift.faces.comparison import Face, Pair, Track, compare
from facesift.media.reader import read_video
from facesift.storage.inputs import open_input
from facesift.storage.s3 import S3
from facesift.web.pictures.rereading import data_uri

_MOST_PEOPLE = 3
_PROBED_S = 5  # on each side of the moment that is most alike
_BRIGHTEST_DIFFERENCE = 12  # grey levels


@dataclass(frozen=True, kw_only=True)
class Edit:
    video: Video
    size: tuple[int, int]
    duration_s: float
    faces: list[ScoredFace]
    nearest_s: float = 0  # the moment that is most like the other edit

    def tracks(self, within_s: float) -> list[Track]:
        """Those that are there about then, the most often seen first."""
        closest_s = min(abs(face.time_s - self.nearest_s) for face in self.faces)
        near = [f for f in self.faces if abs(f.time_s - self.nearest_s) <= closest_s + within_s]
        return [
            Track(
                np.array([f.time_s for f in own]),
                np.array([f.points for f in own]).reshape(-1, 5, 2),
                self.size,
            )
            for track, _ in Counter(face.track for face in near).most_common()
            for own in [[face for face in near if face.track == track]]
        ]


def compared(one: Edit, other: Edit, s3: S3, *, mirrored: bool) -> dict[str, Any]:
    """`face`, and the `images` and `times` of the pair that shows it. One forged face is enough."""
    is_swapped = other.duration_s < one.duration_s  # the shorter is likely to lie within the other
    probed, searched = (other, one) if is_swapped else (one, other)
    best: tuple[Face | None, Pair | None] = None, None
    with ExitStack() as stack:
        files = [stack.enter_context(open_input(edit.video, s3)) for edit in (probed, searched)]
        first, second = (stack.enter_context(read_video(file)) for file in files)
        theirs = searched.tracks(3 * _PROBED_S)
        for track in probed.tracks(_PROBED_S)[:_MOST_PEOPLE]:
            place = abs([mirrored, 0] - _place(track))
            apart = [
                np.linalg.norm(_place(each) - place) + 1 / len(each.times_s) for each in theirs
            ]
            counterpart = second, theirs[int(np.argmin(apart))]
            found = compare((first, track), counterpart, searched.nearest_s, mirrored=mirrored)
            if found[0] == "differs" or not best[0]:
                best = found
            if best[0] == "differs":
                break
    if (pair := best[1]) is None:
        return {"face": None}
    order = slice(None, None, -1 if is_swapped else 1)
    levels = np.clip(pair.difference * 255 / _BRIGHTEST_DIFFERENCE, 0, 255).astype(np.uint8)
    images = [view[..., ::-1] for view in pair.views[order]]
    images.append(np.asarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)))
    return {
        "face": best[0],
        "times": pair.times_s[order],
        "images": [data_uri(i, 95) for i in images],
    }


def _place(track: Track) -> Any:
    """Across and down, from 0 to 1."""
    return np.median(track.points, axis=(0, 1)) / track.size
