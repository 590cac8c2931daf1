"""Scoring with ONNX Runtime, inside the worker."""

from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from facesift.core.errors import FacesiftError, ModelError, one_line
from facesift.core.records import Crops, Floats
from facesift.core.settings import CROP
from facesift.inference.batching import Assessment, BatchingStream, in_batches
from facesift.inference.bundle import EMBEDDING, HEATMAP, INPUT, SCORE, Bundle, Card
from facesift.inference.scorer import blank_crops, checked, checked_heatmaps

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
        from facesift.inference.runtime import Network  # a host that only chooses models needs none

        self._name = bundle.card.name
        # On one CPU thread a batch is no faster than its faces one by one, and takes more memory.
        self._batch = _GPU_BATCH if cuda else 1
        try:
            self._network = Network(weights or bundle.read_weights(), INPUT, cuda=cuda)
            self._outputs = [SCORE, *{EMBEDDING}.intersection(self._network.output_names)]
            checked(self._network.run(blank_crops(1), self._outputs), 1, self._name)
        except FacesiftError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise FacesiftError(
                f"{bundle.weights} does not run as a model from {INPUT!r}, uint8 "
                f"[N, {CROP.size}, {CROP.size}, 3], to {SCORE!r} "
                f"({one_line(error)}); export it again."
            ) from error
        if self._batch > 1:
            self._check_machine()  # it takes its memory now, and not in the middle of a video

    def score(self, crops: Crops) -> Floats:
        return self.assess(crops).scores

    def assess(self, crops: Crops) -> Assessment:
        return checked(self._run(crops, self._outputs), len(crops), self._name)

    def heatmaps(self, crops: Crops) -> Floats | None:
        if HEATMAP not in self._network.output_names:
            return None
        return checked_heatmaps(self._run(crops, [HEATMAP])[0], len(crops), self._name)

    def stream(self) -> BatchingStream:
        return BatchingStream(self._assessed_now, self._batch)

    def _assessed_now(self, crops: Crops) -> Future[Assessment]:
        done: Future[Assessment] = Future()
        done.set_result(self.assess(crops))
        return done

    def _run(self, crops: Crops, outputs: list[str]) -> list[Floats]:
        answers = [self._run_batch(batch, outputs) for batch in in_batches(crops, self._batch)]
        return [np.concatenate(parts) for parts in zip(*answers, strict=True)]

    def _run_batch(self, batch: Crops, outputs: list[str]) -> Sequence[Floats]:
        """An error does not say whether memory or these faces caused it, so both are tried."""
        with suppress(Exception):
            return self._network.run(batch, outputs)
        self._check_machine()
        try:
            return self._network.run(batch, outputs)
        except Exception as error:
            self._check_machine()
            raise ModelError(
                f"The model {self._name!r} failed ({one_line(error)[-200:]}); export it again."
            ) from error

    def _check_machine(self) -> None:
        try:
            self._network.run(blank_crops(self._batch), self._outputs)
        except Exception as error:
            raise FacesiftError(
                f"This machine cannot run the model {self._name!r} ({one_line(error)[-200:]}); "
                "free some of its memory or its GPU's, or lower --workers. No video was blamed."
            ) from error
