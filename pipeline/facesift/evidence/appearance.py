"""How a face looks in single frames, and which faces a model scores: a few of each person, and all
of them where those leave a doubt."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from facesift.core.records import Floats, Indices
from facesift.core.settings import NEIGHBOURING_FRAMES, NEIGHBOURING_S, Settings
from facesift.faces.crop import Cutout
from facesift.faces.extraction import FrameFaces
from facesift.inference.scorer import BatchingStream

_MOST_BYTES = 64 * 2**20
_MOST_FACES_IF_ALL_ARE_SCORED = 32
_FEW_FACES = 8  # if nobody has more, all are scored
_FIRST_FACES, _FIRST_FACES_OF_A_GLIMPSE = 5, 2
_FACES_FOR_A_MEDIAN = 4
# How far above a person's median a face scores if it is a doubt, and one nearby to confirm it.
_STANDS_OUT, _CONFIRMS = 0.2, 0.3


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


def score_enough(
    times: Floats, tracks: Indices, score: Callable[[Indices], Floats], *, whole: bool
) -> Floats:
    """A score for each face, or NaN. They are in order of time, and the `whole` video's or a part.

    `score` is called at most three times, with places that depend on its own answers alone.
    """
    scores = np.full(len(tracks), np.nan, np.float32)

    def ask(wanted: list[Indices]) -> None:
        places = np.unique(np.concatenate([np.empty(0, np.intp), *wanted]))
        if len(places := places[np.isnan(scores[places])]):
            scores[places] = score(places)

    of_tracks = [np.flatnonzero(tracks == track) for track in np.unique(tracks)]
    # Faces that are never side by side get one mean, which needs them all scored equally densely.
    people = [np.arange(len(tracks))] if len(np.unique(times)) == len(times) else of_tracks
    stride = _stride(times, max(map(len, people)) if whole else None)
    first = np.concatenate([_spaced(faces, stride, whole=whole) for faces in people])
    unseen = [faces for faces in of_tracks if not np.isin(faces, first).any()]
    ask([first, *(faces[[len(faces) // 2]] for faces in unseen)])

    doubts = []
    for faces in people:
        own = scores[faces]
        enough = np.count_nonzero(~np.isnan(own)) >= _FACES_FOR_A_MEDIAN
        usual = float(np.nanmedian(own if enough else scores))
        if len(high := np.flatnonzero(own > usual + _STANDS_OUT)):
            beside = np.add.outer(high, np.array([-1, 1]) * max(1, stride // 3)).ravel()
            doubts.append((faces, faces[beside[(beside >= 0) & (beside < len(faces))]], usual))
    ask([beside for _, beside, _ in doubts])
    ask([faces for faces, beside, usual in doubts if (scores[beside] > usual + _CONFIRMS).any()])
    return scores


def _stride(times: Floats, most_faces: int | None) -> int:
    """From one face that is scored first to the next."""
    frames = len(np.unique(times))
    if (most_faces or math.inf) <= _FEW_FACES or frames == 1:
        return 1
    stride = min(NEIGHBOURING_FRAMES, int(NEIGHBOURING_S * (frames - 1) / np.ptp(times)))
    return max(1, min(stride, most_faces // _FIRST_FACES if most_faces else stride))


def _spaced(faces: Indices, stride: int, *, whole: bool) -> Indices:
    """One of every `stride` in a row, even if the row runs on into the next part."""
    count = len(faces) // stride if whole else math.ceil(len(faces) / stride)
    if count < _FIRST_FACES_OF_A_GLIMPSE:
        return np.unique(faces[[len(faces) // 4, 3 * len(faces) // 4]])
    return faces[(len(faces) - (count - 1) * stride) // 2 :: stride][:count]
