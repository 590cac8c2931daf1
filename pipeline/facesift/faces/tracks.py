"""Linking faces across frames by colour and position. It recognises a shot, not a person."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from facesift.core.records import Floats, Image
from facesift.faces import boxes as geometry

# Unlikeness is the share of a crop's colours that another lacks. On real footage, one person in
# one shot is nearly always under 0.35, and two people are nearly always over 0.55.
_ALIKE_ANYWHERE, _ALIKE_NEARBY = 0.35, 0.55
# Sampled frames can be seconds apart, so nearness is by distance and not by overlap.
_NEARBY = 1.5  # face sizes
_MAX_GROWTH = 2.0
_COST_OF_A_MOVE = 0.2  # for each face size: enough to keep twins apart
_REMEMBERED = 128  # tracks, so that a day of video costs no more a frame than a minute
_HABIT = 0.8  # how much of a track's usual look outlasts one more face

_BANDS = 3  # hair, eyes and cheeks, chin and collar
_BINS = [6, 12, 12]
# Y, Cr and Cb. Grey, at 128, is in the middle of a bin, where noise cannot tip it over.
_LOWEST, _HIGHEST = (0, 92, 76), (255, 187, 171)
_FLOOR, _CEILING = np.array([_LOWEST, _HIGHEST], np.uint8)
_RANGES = [edge for low, high in zip(_LOWEST, _HIGHEST, strict=True) for edge in (low, high + 1)]


@dataclass(frozen=True)
class _Memory:
    box: Floats
    latest: Floats
    usual: Floats  # so that one blurred or covered face does not lose the track


class Tracker:
    def __init__(self) -> None:
        self._tracks: dict[int, _Memory] = {}  # the longest unseen first
        self._tracks_begun = 0

    def link(self, boxes: Floats, thumbnails: Sequence[Image]) -> list[int]:
        """The track of each face of the next frame. No two get the same."""
        looks = [_look(each) for each in thumbnails]
        linked: dict[int, int] = {}
        for _, place, track in sorted(self._candidates(boxes, looks)):
            if place not in linked and track not in linked.values():
                linked[place] = track
        for place in sorted(set(range(len(boxes))) - linked.keys()):
            linked[place], self._tracks_begun = self._tracks_begun, self._tracks_begun + 1
        tracks = [linked[place] for place in range(len(boxes))]
        for track, box, look in zip(tracks, boxes, looks, strict=True):
            usual = self._tracks.pop(track).usual if track in self._tracks else look
            self._tracks[track] = _Memory(box, look, _HABIT * usual + (1 - _HABIT) * look)
        for track in list(self._tracks)[:-_REMEMBERED]:
            del self._tracks[track]
        return tracks

    def _candidates(self, boxes: Floats, looks: list[Floats]) -> list[tuple[float, int, int]]:
        """Each link that could be made: its cost, the face's place and the track."""
        if not self._tracks or not looks:
            return []
        tracks = list(self._tracks)
        known_boxes = np.array([each.box for each in self._tracks.values()])
        known_looks = np.array([(each.latest, each.usual) for each in self._tracks.values()])
        candidates = []
        for place, (box, look) in enumerate(zip(boxes, looks, strict=True)):
            unlike = 1 - np.minimum(known_looks, look).sum(axis=2).max(axis=1)
            moves = _moves(known_boxes, box)
            fitting = unlike <= np.where(moves <= _NEARBY, _ALIKE_NEARBY, _ALIKE_ANYWHERE)
            costs = unlike + _COST_OF_A_MOVE * np.minimum(moves, 2 * _NEARBY)
            candidates += [(float(costs[at]), place, tracks[at]) for at in np.flatnonzero(fitting)]
        return candidates


def _look(thumbnail: Image) -> Floats:
    """A colour histogram of each band of the crop. Together they add up to 1."""
    small = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2YCrCb)
    bands = np.array_split(np.clip(small, _FLOOR, _CEILING), _BANDS)
    counts = np.ravel([cv2.calcHist([band], [0, 1, 2], None, _BINS, _RANGES) for band in bands])
    shares: Floats = counts / counts.sum()
    return shares


def _moves(before: Floats, after: Floats) -> Floats:
    """How far each centre moved, in face sizes; infinite if the sizes are too unlike."""
    sides, side = geometry.sizes(before).max(axis=1), geometry.sizes(after).max()
    shifts = (after[:2] + after[2:] - before[:, :2] - before[:, 2:]) / 2
    grown = np.maximum(sides, side) > np.minimum(sides, side) * _MAX_GROWTH
    return np.where(grown, np.inf, np.hypot(*shifts.T) / np.maximum(1, (sides + side) / 2))
