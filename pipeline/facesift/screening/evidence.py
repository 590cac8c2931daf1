"""What was seen in one video, and the result that a model's scores make of it."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from facesift.config import MAX_FACES_PER_FRAME, Settings
from facesift.faces.tracks import Tracker
from facesift.records import Floats, Result, ScoredFace, Status
from facesift.scoring.aggregation import video_score
from facesift.screening.spotter import Sighting


class Evidence:
    """Keeps no picture."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tracker = Tracker()
        self._faces: list[tuple[int, float, int, list[float]]] = []
        self._sampled = self._dropped = 0
        self._size = (0, 0)

    def add(self, sighting: Sighting) -> None:
        if not self._sampled:
            self._size = sighting.size
        self._sampled += 1
        self._dropped += sighting.dropped
        # Where the resolution changes part way, boxes stay in the first frame's pixels.
        to_first = np.tile(np.divide(self._size, sighting.size, dtype=np.float32), 2)
        boxes = np.clip(sighting.boxes * to_first, 0, np.tile(np.array(self._size, np.float32), 2))
        for track, box in zip(self._tracker.link(list(boxes)), boxes, strict=True):
            self._faces.append((self._sampled, sighting.time_s, track, box.tolist()))

    def result(self, scores: Floats, duration_s: float, damage: str | None) -> Result:
        """`scores` has one for each face, in the order that they were added."""
        remarks = [damage] if damage else []
        if self._dropped:
            remarks.append(
                f"only the {MAX_FACES_PER_FRAME} largest faces of a frame were scored; "
                f"{self._dropped} were left out"
            )
        if not self._faces:
            smallest = self._settings.min_face_in(*self._size)
            remarks.append(f"no face of {smallest:.0f} px or more in {self._sampled} frames")
        faceless = Result(
            status=Status.NO_FACE,
            detail="; ".join(remarks) or None,
            partial=damage is not None,
            frames_sampled=self._sampled,
            faces_dropped=self._dropped,
            duration_s=duration_s,
            width=self._size[0],
            height=self._size[1],
        )
        if not self._faces:
            return faceless
        scored = list(zip(self._faces, scores.tolist(), strict=True))
        frames = [[score for _, score in each] for _, each in groupby(scored, lambda f: f[0][0])]
        return replace(
            faceless,
            status=Status.SCORED,
            score=video_score(frames),
            frames_scored=len(frames),
            faces=[ScoredFace(time_s, track, box, s) for (_, time_s, track, box), s in scored],
        )
