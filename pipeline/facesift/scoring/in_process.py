"""Scoring with ONNX Runtime, inside the worker."""

import numpy as np

from facesift.bundle import HEATMAP, INPUT, SCORE, Bundle
from facesift.config import CROP
from facesift.errors import FacesiftError, one_line
from facesift.inference import Network
from facesift.records import Floats
from facesift.scoring.scorer import Crops, checked_scores


class InProcessScorer:
    def __init__(self, bundle: Bundle) -> None:
        self._name = bundle.card.name
        try:
            self._network = Network(bundle.weights, INPUT)
            self.score(np.zeros((1, CROP.size, CROP.size, 3), np.uint8))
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
        return self._run(crops, HEATMAP) if HEATMAP in self._network.output_names else None

    def _run(self, crops: Crops, output: str) -> Floats:
        # On one CPU thread a batch is no faster than its faces one by one, and takes more memory.
        return np.concatenate([self._network.run(crop[None], [output])[0] for crop in crops])
