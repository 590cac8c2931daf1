"""What every way of running a model provides."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from facesift.core.errors import FacesiftError, ModelError
from facesift.core.records import Batch, Floats
from facesift.inference.batching import Assessment, BatchingStream
from facesift.inference.bundle import Card
from facesift.inference.inputs import FACES, Input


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
