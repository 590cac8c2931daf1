"""Scoring on Triton, with one pinned version of a model."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from facesift.core.errors import FacesiftError
from facesift.core.records import Crops, Floats
from facesift.core.retry import Retry
from facesift.core.settings import CROP
from facesift.inference.batching import BATCHES_IN_FLIGHT, Assessment, BatchingStream, in_batches
from facesift.inference.bundle import (
    CARD_FILE,
    EMBEDDING,
    HEATMAP,
    INPUT,
    SCORE,
    Card,
    card_parameter,
    load_bundle,
    parse_card,
)
from facesift.inference.scorer import blank_crops, checked, checked_heatmaps
from facesift.inference.triton_server import Endpoint, TritonServer

# Small, so that cropping overlaps scoring. The server joins requests into larger batches.
_FACES_PER_REQUEST = 8
_UINT8 = 2  # in Triton's DataType


@dataclass(frozen=True, kw_only=True)
class TritonModel:
    endpoint: Endpoint
    retry: Retry
    name: str
    version: int
    card: Card

    def portable(self) -> "TritonModel":
        return self

    def open(self) -> "TritonScorer":
        return TritonScorer(self)


def find_on_triton(wanted: str | os.PathLike[str], endpoint: Endpoint, retry: Retry) -> TritonModel:
    """`wanted` is NAME for its newest version, NAME:VERSION, or a bundle for its very weights."""
    name, version, sha256 = _parse(wanted)
    with closing(TritonServer(endpoint, retry)) as server:
        loaded = server.loaded_versions(name)
        if not loaded:
            raise FacesiftError(
                f"Triton at {server.address} has no model {name!r} loaded; add it with "
                "`facesift repository`, or name another with --model."
            )
        fitting = [each for each in loaded if version in (None, each)]
        for each in reversed(fitting):
            card = _served_card(server.config(name, each), each)
            if sha256 in (None, card.sha256):
                break
        else:
            raise FacesiftError(
                f"Triton at {server.address} has {name!r} in versions "
                f"{', '.join(map(str, loaded))}, and none is {os.fspath(wanted)}; choose one of "
                "them, or add it with `facesift repository`."
            )
    model = TritonModel(endpoint=endpoint, retry=retry, name=name, version=each, card=card)
    model.open().close()
    return model


class TritonScorer:
    def __init__(self, model: TritonModel) -> None:
        self._model, self._label = model, f"{model.name}:{model.version}"
        self._server = TritonServer(model.endpoint, model.retry)
        self._threads = ThreadPoolExecutor(BATCHES_IN_FLIGHT)
        config = self._checked_config()
        self._batch = min(_FACES_PER_REQUEST, config.max_batch_size)
        served = {output.name for output in config.output}
        self._has_heatmap, self._outputs = HEATMAP in served, [SCORE, *served & {EMBEDDING}]
        self.score(blank_crops(1))

    def close(self) -> None:
        self._threads.shutdown()
        self._server.close()

    def score(self, crops: Crops) -> Floats:
        return self.assess(crops).scores

    def assess(self, crops: Crops) -> Assessment:
        return checked(self._run(crops, self._outputs), len(crops), self._label)

    def heatmaps(self, crops: Crops) -> Floats | None:
        if not self._has_heatmap:
            return None
        return checked_heatmaps(self._run(crops, [HEATMAP])[0], len(crops), self._label)

    def stream(self) -> BatchingStream:
        return BatchingStream(self._start_scoring, self._batch)

    def _start_scoring(self, crops: Crops) -> Future[Assessment]:
        return self._threads.submit(self.assess, crops)

    def _run(self, crops: Crops, outputs: list[str]) -> list[Floats]:
        parts: dict[str, list[Floats]] = {output: [] for output in outputs}
        for batch in in_batches(crops, self._batch):
            answers = self._server.infer(self._model.name, self._model.version, batch, outputs)
            for output, answer in zip(outputs, answers, strict=True):
                if answer is None or answer.shape[:1] != batch.shape[:1] or not answer.size:
                    raise FacesiftError(
                        f"Triton's {self._label} gave an empty or misshapen {output!r}; "
                        "see the server's log."
                    )
                parts[output].append(answer)
        # A server that restarts on a rebuilt repository can have other weights under this number.
        self._checked_config()
        return [np.concatenate(each) for each in parts.values()]

    def _checked_config(self) -> Any:
        config = self._server.config(self._model.name, self._model.version)
        if _served_card(config, self._model.version).sha256 != self._model.card.sha256:
            raise FacesiftError(
                f"Triton's {self._label} has been replaced with other weights. No row has their "
                "scores; put the old ones back to go on, or rerun to screen with the new."
            )
        inputs = [(each.name, each.data_type, list(each.dims)) for each in config.input]
        if inputs != [(INPUT, _UINT8, [CROP.size, CROP.size, 3])] or not config.max_batch_size:
            raise FacesiftError(
                f"Triton's {self._label} does not take batches of {INPUT!r}, uint8 "
                f"[{CROP.size}, {CROP.size}, 3]; write it again with `facesift repository`."
            )
        return config


def _parse(wanted: str | os.PathLike[str]) -> tuple[str, int | None, str | None]:
    text = os.fspath(wanted)
    # A bare name is the server's, even beside a folder that has that name too.
    if not isinstance(wanted, str) or (os.sep in text and os.path.isfile(f"{text}/{CARD_FILE}")):
        card = load_bundle(wanted).card
        return card.name, None, card.sha256
    name, colon, version = (part.strip() for part in text.partition(":"))
    if not name or (colon and not version.isdecimal()):
        raise FacesiftError(f"--model takes NAME or NAME:VERSION, such as mswt:2, not {text!r}.")
    return name, int(version) if colon else None, None


def _served_card(config: Any, version: int) -> Card:
    where = f"Triton's {config.name}:{version}"
    if card_parameter(version) not in config.parameters:
        raise FacesiftError(
            f"{where} has no card, so rows could not name its weights; add them with "
            "`facesift repository`, or choose another with --model NAME:VERSION."
        )
    return parse_card(config.parameters[card_parameter(version)].string_value, where)
