"""Linking faces across frames by position. A track is a place in the picture, not an identity."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from facesift.faces import boxes as geometry
from facesift.records import Floats

# Sampled frames can be seconds apart, so boxes are matched by distance and not by overlap.
_MAX_MOVE = 1.0  # face sizes
_MAX_GROWTH = 2.0
_MAX_MISSED_FRAMES = 8


@dataclass(frozen=True)
class _Sighting:
    box: Floats
    frame: int


class Tracker:
    def __init__(self) -> None:
        self._last_seen: dict[int, _Sighting] = {}
        self._new_tracks = count()
        self._frame = 0

    def link(self, boxes: list[Floats]) -> list[int]:
        """The track of each box. Call it for every sampled frame, in order, faces or not."""
        self._frame += 1
        self._last_seen = {
            track: seen
            for track, seen in self._last_seen.items()
            if self._frame - seen.frame <= _MAX_MISSED_FRAMES + 1
        }
        candidates = sorted(
            (move, place, track)
            for place, box in enumerate(boxes)
            for track, seen in self._last_seen.items()
            if (move := _move(seen.box, box)) <= _MAX_MOVE
        )
        linked: dict[int, int] = {}
        for _, place, track in candidates:
            if place not in linked and track not in linked.values():
                linked[place] = track
        tracks = [
            linked[place] if place in linked else next(self._new_tracks)
            for place in range(len(boxes))
        ]
        for track, box in zip(tracks, boxes, strict=True):
            self._last_seen[track] = _Sighting(box, self._frame)
        return tracks


def _move(before: Floats, after: Floats) -> float:
    """How far the centre moved, in face sizes; infinite if the sizes are too unlike."""
    small, large = sorted(float(geometry.sizes(box).max()) for box in (before, after))
    if large > small * _MAX_GROWTH:
        return np.inf
    shift = (after[:2] + after[2:] - before[:2] - before[2:]) / 2
    return float(np.hypot(*shift)) / ((small + large) / 2)
