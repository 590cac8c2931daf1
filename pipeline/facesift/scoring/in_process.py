"""Scoring with ONNX Runtime, inside the worker."""

from dataclasses import dataclass

import numpy as np

from facesift.bundle import HEATMAP, INPUT, SCORE, Bundle, Card
from facesift.config import CROP
from facesift.errors import FacesiftError, one_line
from facesift.inference import Network
from facesift.records import Floats
from facesift.scoring.scorer import Crops, blank_crops, checked_heatmaps, checked_scores


@dataclass(frozen=True)
class LocalModel:
    bundle: Bundle

    @property
    def card(self) -> Card:
        return self.bundle.card

    def open(self) -> "InProcessScorer":
        return InProcessScorer(self.bundle)


class InProcessScorer:
    def __init__(self, bundle: Bundle) -> None:
        self._name = bundle.card.name
        try:
            self._network = Network(bundle.weights, INPUT)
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
        if not len(crops):
            return np.empty(0, np.float32)
        return checked_scores(self._run(crops, SCORE), len(crops), self._name)

    def heatmaps(self, crops: Crops) -> Floats | None:
        if HEATMAP not in self._network.output_names:
            return None
        return checked_heatmaps(self._run(crops, HEATMAP), len(crops), self._name)

    def stream(self) -> "_Stream":
        return _Stream(self)

    def _run(self, crops: Crops, output: str) -> Floats:
        # On one CPU thread a batch is no faster than its faces one by one, and takes more memory.
        return np.concatenate([self._network.run(crop[None], [output])[0] for crop in crops])


class _Stream:
    def __init__(self, scorer: InProcessScorer) -> None:
        self._scorer = scorer
        self._scores: list[float] = []

    def add(self, crops: Crops) -> None:
        self._scores += self._scorer.score(crops).tolist()

    def finish(self) -> Floats:
        return np.array(self._scores, np.float32)

    def close(self) -> None:
        pass
