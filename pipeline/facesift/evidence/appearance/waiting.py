"""Faces that wait until enough of the video has been seen to choose among them."""

from collections.abc import Sequence

import numpy as np

from facesift.core.records import Floats, Indices
from facesift.core.settings import Settings
from facesift.evidence.appearance.selection import score_enough
from facesift.faces.crop import Cutout
from facesift.faces.extraction import FrameFaces
from facesift.inference.batching import BatchingStream

_MOST_BYTES = 64 * 2**20
_MOST_FACES_IF_ALL_ARE_SCORED = 32


class WaitingFaces:
    def __init__(self, settings: Settings) -> None:
        self._score_all = settings.every is not None  # whoever names a gap wants no longer one
        self._faces: list[tuple[float, int, Cutout]] = []  # time, track and pixels
        self._bytes = 0
        self._is_whole_video = True

    def add(self, seen: FrameFaces, tracks: Sequence[int]) -> None:
        self._faces += [(seen.time_s, *each) for each in zip(tracks, seen.cutouts, strict=True)]
        self._bytes += sum(cutout.nbytes for cutout in seen.cutouts)

    @property
    def is_full(self) -> bool:
        enough = self._score_all and len(self._faces) >= _MOST_FACES_IF_ALL_ARE_SCORED
        return enough or self._bytes >= _MOST_BYTES

    def scores(self, stream: BatchingStream) -> Floats:
        if not self._faces:
            return np.empty(0, np.float32)

        def score(places: Indices) -> Floats:
            for _, track, cutout in (self._faces[place] for place in places):
                stream.add(cutout.crop()[None], [track])
            return stream.finish()

        if self._score_all:
            return score(np.arange(len(self._faces)))
        times, tracks, _ = zip(*self._faces, strict=True)
        whole = self._is_whole_video and not self.is_full
        return score_enough(np.array(times), np.array(tracks), score, whole=whole)

    def clear(self) -> None:
        self._faces, self._bytes, self._is_whole_video = [], 0, False
