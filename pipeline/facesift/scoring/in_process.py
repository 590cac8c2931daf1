"""Scoring with ONNX Runtime, inside the worker."""

from concurrent.futures import Future
from dataclasses import dataclass, field, replace

import numpy as np

from facesift.bundle import HEATMAP, INPUT, SCORE, Bundle, Card
from facesift.config import CROP
from facesift.errors import FacesiftError, one_line
from facesift.inference import Network
from facesift.records import Floats
from facesift.scoring.batching import BatchingStream, in_batches
from facesift.scoring.scorer import Crops, blank_crops, checked_heatmaps, checked_scores

_GPU_BATCH = 16


@dataclass(frozen=True)
class LocalModel:
    bundle: Bundle
    cuda: bool = False
    weights: bytes | None = field(default=None, repr=False)

    @property
    def card(self) -> Card:
        return self.bundle.card

    def portable(self) -> "LocalModel":
        return replace(self, weights=self.bundle.read_weights())

    def open(self) -> "InProcessScorer":
        return InProcessScorer(self.bundle, cuda=self.cuda, weights=self.weights)


class InProcessScorer:
    def __init__(self, bundle: Bundle, *, cuda: bool = False, weights: bytes | None = None) -> None:
        self._name = bundle.card.name
        # On one CPU thread a batch is no faster than its faces one by one, and takes more memory.
        self._batch = _GPU_BATCH if cuda else 1
        try:
            self._network = Network(weights or bundle.read_weights(), INPUT, cuda=cuda)
            self.score(blank_crops(1))
        except FacesiftError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise FacesiftError(
                f"{bundle.weights} does not run as a model from {INPUT!r}, uint8 "
                f"[N, {CROP.size}, {CROP.size}, 3], to {SCORE!r} "
                f"({one_line(error)}); export it again."
            ) from error

    def score(self, crops: Crops) -> Floats:
        return checked_scores(self._run(crops, SCORE), len(crops), self._name)

    def heatmaps(self, crops: Crops) -> Floats | None:
        if HEATMAP not in self._network.output_names:
            return None
        return checked_heatmaps(self._run(crops, HEATMAP), len(crops), self._name)

    def stream(self) -> BatchingStream:
        return BatchingStream(self._scored_now, self._batch)

    def _scored_now(self, crops: Crops) -> Future[Floats]:
        done: Future[Floats] = Future()
        done.set_result(self.score(crops))
        return done

    def _run(self, crops: Crops, output: str) -> Floats:
        batches = in_batches(crops, self._batch)
        return np.concatenate([self._network.run(batch, [output])[0] for batch in batches])
