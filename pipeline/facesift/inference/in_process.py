"""Scoring with ONNX Runtime, inside the worker."""

from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from facesift.core.errors import FacesiftError, ModelError, one_line
from facesift.core.records import Batch, Floats
from facesift.inference.bundle import EMBEDDING, HEATMAP, SCORE, Bundle, Card, Weights
from facesift.inference.inputs import FACES, Input
from facesift.inference.scorer import (
    Assessment,
    BatchingStream,
    blank,
    checked,
    checked_heatmaps,
    in_batches,
)

_GPU_BATCH = 16


@dataclass(frozen=True)
class LocalModel:
    bundle: Bundle
    cuda: bool = False
    weights: Weights | None = field(default=None, repr=False)

    @property
    def card(self) -> Card:
        return self.bundle.card

    def portable(self) -> "LocalModel":
        return replace(self, weights=self.weights or self.bundle.read_weights())

    def open(self, taken: Input = FACES) -> "InProcessScorer":
        cuda = self.cuda and taken == FACES  # the other graphs are too small to be worth its memory
        weights = self.weights
        if self.card.int8_on_cpu and taken == FACES and not cuda:
            from facesift.inference import quantising  # it imports onnx

            if quantising.has_int8_instructions():
                graph = (weights or self.bundle.read_weights())[taken]
                weights = {taken: quantising.in_eight_bits(graph)}
        return InProcessScorer(self.bundle, taken, cuda=cuda, weights=weights)


class InProcessScorer:
    def __init__(
        self,
        bundle: Bundle,
        taken: Input = FACES,
        *,
        cuda: bool = False,
        weights: Weights | None = None,
    ) -> None:
        from facesift.inference.runtime import Network  # a host that only chooses models needs none

        self._name, self._input = bundle.card.name, taken
        # On one CPU thread a batch is no faster than its faces one by one, and takes more memory.
        self._batch = _GPU_BATCH if cuda else 1
        try:
            self._network = Network(
                (weights or bundle.read_weights())[taken], taken.name, cuda=cuda
            )
            self._outputs = [SCORE, *{EMBEDDING}.intersection(self._network.output_names)]
            first = checked(self._network.run(blank(taken), self._outputs), 1, self._name)
            self._embedding_size = first.embedding_size
        except FacesiftError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise FacesiftError(
                f"{bundle.path / taken.file} does not run as a model from {taken}, to {SCORE!r} "
                f"({one_line(error)}); export it again."
            ) from error
        if self._batch > 1:
            self._check_machine()  # it takes its memory now, and not in the middle of a video

    def score(self, inputs: Batch) -> Floats:
        return self.assess(inputs).scores

    def assess(self, inputs: Batch) -> Assessment:
        return checked(self._run(inputs, self._outputs), len(inputs), self._name)

    def heatmaps(self, inputs: Batch) -> Floats | None:
        if HEATMAP not in self._network.output_names:
            return None
        return checked_heatmaps(self._run(inputs, [HEATMAP])[0], len(inputs), self._name)

    def stream(self) -> BatchingStream:
        return BatchingStream(self._assessed_now, self._batch, self._embedding_size)

    def _assessed_now(self, inputs: Batch) -> Future[Assessment]:
        done: Future[Assessment] = Future()
        done.set_result(self.assess(inputs))
        return done

    def _run(self, inputs: Batch, outputs: list[str]) -> list[Floats]:
        answers = [self._run_batch(batch, outputs) for batch in in_batches(inputs, self._batch)]
        return [np.concatenate(parts) for parts in zip(*answers, strict=True)]

    def _run_batch(self, batch: Batch, outputs: list[str]) -> Sequence[Floats]:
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
            self._network.run(blank(self._input, self._batch), self._outputs)
        except Exception as error:
            raise FacesiftError(
                f"This machine cannot run the model {self._name!r} ({one_line(error)[-200:]}); "
                "free some of its memory or its GPU's, or lower --workers. No video was blamed."
            ) from error
