"""What every way of running a model provides: scores, one by one or in a stream of batches."""

from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import NamedTuple, Protocol

import numpy as np

from facesift.core.errors import FacesiftError, ModelError
from facesift.core.records import Batch, Floats
from facesift.core.retry import DELAYS
from facesift.inference.bundle import Card
from facesift.inference.inputs import FACES, Input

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


class Scorer(Protocol):
    """Runs one graph of a model. N is at least 1."""

    def score(self, inputs: Batch) -> Floats:
        """[N]; higher means more likely forged."""

    def heatmaps(self, inputs: Batch) -> Floats | None:
        """[N, H, W] over the crop, or None if the model has none."""

    def stream(self) -> BatchingStream: ...


class Model(Protocol):
    """One set of weights. It is light enough to send to a worker, which opens it."""

    @property
    def card(self) -> Card: ...

    def portable(self) -> "Model":
        """The same, for a worker that does not share this machine's disk."""

    def open(self, taken: Input = FACES) -> Scorer:
        """Runs one inference, so a model that opens is a model that works."""


Scorers = Mapping[Input, Scorer]


def open_scorers(model: Model) -> Scorers:
    model = model.portable()  # so that its files are read and hashed once, not for each graph
    return {each: model.open(each) for each in model.card.takes}


def blank(taken: Input, count: int = 1) -> Batch:
    return np.zeros((count, *taken.shape), taken.type)


def checked_scores(output: Floats, count: int, model: str) -> Floats:
    if output.shape != (count, 1):
        raise FacesiftError(
            f"The model {model!r} did not give one score for each face; export it again."
        )
    if not np.isfinite(output).all():
        raise ModelError(f"The model {model!r} did not give a finite score; export it again.")
    return output[:, 0]


def checked(outputs: Sequence[Floats], count: int, model: str) -> Assessment:
    """`outputs` are the scores, and then any embeddings."""
    scores, embeddings = checked_scores(outputs[0], count, model), (*outputs, None)[1]
    if embeddings is not None and (embeddings.ndim != 2 or len(embeddings) != count):
        raise FacesiftError(
            f"The model {model!r} did not give one embedding for each face; export it again."
        )
    if embeddings is not None and not np.isfinite(embeddings).all():
        raise ModelError(f"The model {model!r} did not give a finite embedding; export it again.")
    return Assessment(scores, embeddings)


def checked_heatmaps(output: Floats, count: int, model: str) -> Floats:
    if output.ndim != 3 or len(output) != count or not output.size or not np.isfinite(output).all():
        raise FacesiftError(
            f"The model {model!r} did not give one finite heat map for each face; export it again."
        )
    return output
