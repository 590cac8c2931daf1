"""One video's faces, gathered into batches that may be scored side by side."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from facesift.core.records import Crops, Floats
from facesift.core.retry import DELAYS

BATCHES_IN_FLIGHT = 4


def in_batches(crops: Crops, size: int) -> list[Crops]:
    return np.split(crops, range(size, len(crops), size))


class Assessment(NamedTuple):
    scores: Floats  # [N]
    embeddings: Floats | None  # [N, D], if the model gives them


class BatchingStream:
    def __init__(self, start_scoring: Callable[[Crops], Future[Assessment]], batch: int) -> None:
        self._start_scoring, self._batch = start_scoring, batch
        self._gathered: list[Crops] = []
        self._in_flight: deque[Future[Assessment]] = deque()
        self._scores: list[float] = []
        self._tracks: deque[int] = deque()  # of the faces that have no score yet
        self._faces: Counter[int] = Counter()  # by track
        self._embedding_sums: dict[int, Floats] = {}

    def add(self, crops: Crops, tracks: Sequence[int]) -> None:
        self._tracks += tracks
        self._faces.update(tracks)
        for crop in crops:
            self._gathered.append(crop)
            if len(self._gathered) == self._batch:
                self._send()

    def finish(self) -> Floats:
        """The scores of all that was added since it last finished, in order."""
        if self._gathered:
            self._send()
        while self._in_flight:
            self._receive()
        scores, self._scores = self._scores, []
        return np.array(scores, np.float32)

    def mean_embeddings(self) -> dict[int, Floats]:
        """By track, once it has finished."""
        return {track: total / self._faces[track] for track, total in self._embedding_sums.items()}

    def close(self) -> None:
        """Give up whatever is still to be scored."""
        for request in self._in_flight:
            request.cancel()

    def _send(self) -> None:
        if len(self._in_flight) == BATCHES_IN_FLIGHT:
            self._receive()
        self._in_flight.append(self._start_scoring(np.stack(self._gathered)))
        self._gathered = []

    def _receive(self) -> None:
        with DELAYS.waiting():
            scores, embeddings = self._in_flight.popleft().result()
        tracks = [self._tracks.popleft() for _ in scores]
        for track, embedding in () if embeddings is None else zip(tracks, embeddings, strict=True):
            self._embedding_sums[track] = self._embedding_sums.get(track, 0) + embedding
        self._scores += scores.tolist()
