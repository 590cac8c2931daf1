"""Scoring on Triton, with one pinned version of a model."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from facesift.core.errors import FacesiftError
from facesift.core.records import Batch, Floats
from facesift.core.retry import Retry
from facesift.inference.bundle import (
    CARD_FILE,
    EMBEDDING,
    HEATMAP,
    SCORE,
    Card,
    card_parameter,
    load_bundle,
    parse_card,
)
from facesift.inference.inputs import FACES, Input
from facesift.inference.scorer import (
    BATCHES_IN_FLIGHT,
    Assessment,
    BatchingStream,
    blank,
    checked,
    checked_heatmaps,
    in_batches,
)
from facesift.inference.triton_server import Endpoint, TritonServer, declared_input

# Small, so that cropping overlaps scoring. The server joins requests into larger batches.
_FACES_PER_REQUEST = 8


@dataclass(frozen=True, kw_only=True)
class TritonModel:
    endpoint: Endpoint
    retry: Retry
    name: str
    versions: dict[Input, int]  # of the model that serves each graph
    card: Card

    def portable(self) -> "TritonModel":
        return self

    def open(self, taken: Input = FACES) -> "TritonScorer":
        return TritonScorer(self, taken)


def find_on_triton(wanted: str | os.PathLike[str], endpoint: Endpoint, retry: Retry) -> TritonModel:
    """`wanted` is NAME for its newest version, NAME:VERSION, or a bundle for its very weights."""
    name, version, sha256 = _parse(wanted)
    with closing(TritonServer(endpoint, retry)) as server:
        version, card = _find(server, name, version, sha256, os.fspath(wanted))
        versions = {FACES: version}
        for each in card.takes[1:]:
            whose = f"that of {name}:{version}"
            versions[each], _ = _find(server, each.served_as(name), None, card.sha256, whose)
    model = TritonModel(endpoint=endpoint, retry=retry, name=name, versions=versions, card=card)
    for each in versions:
        model.open(each).close()
    return model


def _find(
    server: TritonServer, name: str, version: int | None, sha256: str | None, wanted: str
) -> tuple[int, Card]:
    """The newest version that fits."""
    if not (loaded := server.loaded_versions(name)):
        raise FacesiftError(
            f"Triton at {server.address} has no model {name!r} loaded; add it with "
            "`facesift repository`, or name another with --model."
        )
    for each in reversed([each for each in loaded if version in (None, each)]):
        card = _served_card(server.config(name, each), each)
        if sha256 in (None, card.sha256):
            return each, card
    raise FacesiftError(
        f"Triton at {server.address} has {name!r} in versions {', '.join(map(str, loaded))}, and "
        f"none is {wanted}; choose one of them, or add it with `facesift repository`."
    )


class TritonScorer:
    def __init__(self, model: TritonModel, taken: Input) -> None:
        self._name, self._version = taken.served_as(model.name), model.versions[taken]
        self._label = f"{self._name}:{self._version}"
        self._input, self._sha256 = taken, model.card.sha256
        self._server = TritonServer(model.endpoint, model.retry)
        self._threads = ThreadPoolExecutor(BATCHES_IN_FLIGHT)
        config = self._checked_config()
        self._batch = min(_FACES_PER_REQUEST, config.max_batch_size)
        served = {output.name for output in config.output}
        self._has_heatmap, self._outputs = HEATMAP in served, [SCORE, *served & {EMBEDDING}]
        self._embedding_size = self.assess(blank(taken)).embedding_size

    def close(self) -> None:
        self._threads.shutdown()
        self._server.close()

    def score(self, inputs: Batch) -> Floats:
        return self.assess(inputs).scores

    def assess(self, inputs: Batch) -> Assessment:
        return checked(self._run(inputs, self._outputs), len(inputs), self._label)

    def heatmaps(self, inputs: Batch) -> Floats | None:
        if not self._has_heatmap:
            return None
        return checked_heatmaps(self._run(inputs, [HEATMAP])[0], len(inputs), self._label)

    def stream(self) -> BatchingStream:
        return BatchingStream(self._start_scoring, self._batch, self._embedding_size)

    def _start_scoring(self, inputs: Batch) -> Future[Assessment]:
        return self._threads.submit(self.assess, inputs)

    def _run(self, inputs: Batch, outputs: list[str]) -> list[Floats]:
        parts: dict[str, list[Floats]] = {output: [] for output in outputs}
        for batch in in_batches(inputs, self._batch):
            answers = self._server.infer(self._name, self._version, self._input, batch, outputs)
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
        config = self._server.config(self._name, self._version)
        if _served_card(config, self._version).sha256 != self._sha256:
            raise FacesiftError(
                f"Triton's {self._label} has been replaced with other weights. No row has their "
                "scores; put the old ones back to go on, or rerun to screen with the new."
            )
        wanted, *served = (
            (each.name, each.data_type, list(each.dims))
            for each in (declared_input(self._input), *config.input)
        )
        if served != [wanted] or not config.max_batch_size:
            raise FacesiftError(
                f"Triton's {self._label} does not take batches of {self._input}; "
                "write it again with `facesift repository`."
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
