"""When to take a burst of each person, and the bursts that wait to be scored."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from facesift.core.records import Floats
from facesift.core.settings import Settings
from facesift.evidence.motion.bursts import cut_bursts
from facesift.evidence.motion.maps import motion_maps
from facesift.faces.extraction import FrameFaces
from facesift.inference.batching import BatchingStream

# In sampled frames that show the person. A face that is seen only once is often not a face.
_FIRST_AT, _NEXT_AFTER, _RETRY_AFTER = 2, 16, 3
_MOST_WAITING = 64


class WaitingBursts:
    def __init__(self, settings: Settings) -> None:
        self._first_at = min(_FIRST_AT, settings.frames)
        self._sightings: Counter[int] = Counter()  # by track
        self._due: dict[int, int] = {}
        self._bursts: list[tuple[int, int, Floats]] = []  # place among the faces, track and maps
        self._faces = 0

    def add(self, seen: FrameFaces, tracks: Sequence[int]) -> None:
        self._sightings.update(tracks)
        due = {
            place: track
            for place, track in enumerate(tracks)
            if self._sightings[track] >= self._due.get(track, self._first_at)
        }
        bursts = cut_bursts(seen.frame, {at: seen.faces[at].points for at in due})
        for place, track in due.items():
            wait = _NEXT_AFTER if place in bursts else _RETRY_AFTER
            self._due[track] = self._sightings[track] + wait
        self._bursts += [(self._faces + at, due[at], motion_maps(bursts[at])) for at in bursts]
        self._faces += len(tracks)

    @property
    def is_full(self) -> bool:
        return len(self._bursts) >= _MOST_WAITING

    def scores(self, stream: BatchingStream) -> Floats:
        """A burst's score goes to the face that it was taken at."""
        for _, track, maps in self._bursts:
            stream.add(maps[None], [track])
        scores = np.full(self._faces, np.nan, np.float32)
        scores[[place for place, _, _ in self._bursts]] = stream.finish()
        return scores

    def clear(self) -> None:
        self._bursts, self._faces = [], 0
