"""One video's model inputs, gathered into batches that may be scored side by side."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from facesift.core.records import Batch, Floats
from facesift.core.retry import DELAYS

BATCHES_IN_FLIGHT = 4


def in_batches(inputs: Batch, size: int) -> list[Batch]:
    return np.split(inputs, range(size, len(inputs), size))


class Assessment(NamedTuple):
    scores: Floats  # [N]
    embeddings: Floats | None  # [N, D], if the model gives them

    @property
    def embedding_size(self) -> int:
        return 0 if self.embeddings is None else self.embeddings.shape[1]


class BatchingStream:
    def __init__(
        self, start_scoring: Callable[[Batch], Future[Assessment]], batch: int, embedding_size: int
    ) -> None:
        self._start_scoring, self._batch = start_scoring, batch
        self.embedding_size = embedding_size
        self._gathered: list[Batch] = []
        self._in_flight: deque[Future[Assessment]] = deque()
        self._scores: list[float] = []
        self._tracks: deque[int] = deque()  # of the faces that have no score yet
        self._faces: Counter[int] = Counter()  # by track
        self._embedding_sums: dict[int, Floats] = {}

    def add(self, inputs: Batch, tracks: Sequence[int]) -> None:
        self._tracks += tracks
        self._faces.update(tracks)
        for each in inputs:
            self._gathered.append(each)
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
