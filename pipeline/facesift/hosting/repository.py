"""Adding weights to a Triton model repository, which a server may be polling."""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from facesift.core.errors import FacesiftError
from facesift.hosting import model_config
from facesift.hosting.model_config import Config, Shapes
from facesift.inference.bundle import Bundle, Card
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import Input
from facesift.storage.files import replacing, writing_to

_CONFIG_FILE = "config.pbtxt"
_WEIGHTS_FILES = {"onnxruntime": "model.onnx", "tensorrt": "model.plan"}


@dataclass(frozen=True, kw_only=True)
class Graph:
    weights: bytes
    outputs: Shapes


@dataclass(frozen=True, kw_only=True)
class Servable:
    card: Card  # its name is the one that it is served under
    backend: str
    graphs: dict[Input, Graph]


@dataclass(frozen=True)
class Published:
    name: str
    version: int
    is_new: bool
    earlier_versions: int


def onnx_servable(bundle: Bundle, name: str | None = None) -> Servable:
    card = replace(bundle.card, name=checked_name(name or bundle.card.name))
    weights, graphs = bundle.read_weights(), {}
    for taken, graph in weights.items():
        InProcessScorer(bundle, taken, weights=weights)  # a broken one would stop the whole server
        outputs = model_config.output_shapes(onnx.load_model_from_string(graph), card.name, taken)
        graphs[taken] = Graph(weights=graph, outputs=outputs)
    return Servable(card=card, backend="onnxruntime", graphs=graphs)


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name):
        raise FacesiftError(
            f"{name!r} cannot name a model on Triton; give one of letters, digits, '.', '_' and "
            "'-' with --name."
        )
    return name


def publish(model: Servable, repository: str | os.PathLike[str]) -> Published:
    """Adds a version, unless the newest already is this one. Edits to the config are kept."""
    if "://" in os.fspath(repository) or not os.fspath(repository):
        raise FacesiftError("--output must be a folder on this machine; copy it to S3 afterwards.")
    if os.path.isdir(Path(repository, "lost+found")):
        raise FacesiftError(
            f"{repository} is the top of a disk, and Triton would take its lost+found for a broken "
            "model; give a folder inside it as --output."
        )
    # Clients look for the faces' model, so the others must be there before it.
    return [_publish(model, taken, Path(repository)) for taken in reversed(model.graphs)][-1]


def _publish(model: Servable, taken: Input, repository: Path) -> Published:
    name, graph = taken.served_as(model.card.name), model.graphs[taken]
    folder, weights_file = repository / name, _WEIGHTS_FILES[model.backend]
    fresh = model_config.new_config(name, model.backend, graph.outputs, taken)
    with writing_to(folder), _locked(folder):
        present = [int(each.name) for each in folder.iterdir() if each.name.isdecimal()]
        config = _config_for(fresh, folder, has_versions=bool(present))
        cards = model_config.cards(config)
        version = max(present, default=0)
        is_new = (
            version not in cards
            or cards[version].sha256 != model.card.sha256
            or not _holds(folder / str(version) / weights_file, graph.weights)
        )
        if is_new:
            # A number is never used twice: a running job may have pinned one that was removed.
            version = max([version, *cards]) + 1
        before = model_config.as_text(config)
        if cards.get(version) != model.card:
            model_config.add_card(config, version, model.card)
        model_config.add_cuda_options(config)
        if (text := model_config.as_text(config)) != before:
            # The card goes first, so that no client meets a version without one.
            with replacing(folder / _CONFIG_FILE) as file:
                file.write(text.encode())
        if is_new:
            _add_version(folder / str(version), weights_file, graph.weights)
    return Published(name, version, is_new, sum(each < version for each in present))


def _config_for(fresh: Config, folder: Path, *, has_versions: bool) -> Config:
    path = folder / _CONFIG_FILE
    if not path.exists():
        if any(not each.name.startswith(".") for each in folder.iterdir()):
            raise FacesiftError(f"{folder} holds other files; choose another --output or --name.")
        return fresh
    config = model_config.read_config(path)
    served, offered = (
        {(tensor.name, *tensor.dims) for tensor in (*each.input, *each.output)}
        for each in (config, fresh)
    )
    fits = config.output and served <= offered
    if config.backend != fresh.backend or (has_versions and not fits):
        raise FacesiftError(
            f"These weights have another format or other outputs than those in {folder}, and "
            "versions share one config; serve them under another --name."
        )
    if not has_versions:
        del config.output[:]
        config.output.extend(fresh.output)
    return config


def _holds(path: Path, weights: bytes) -> bool:
    return path.is_file() and path.read_bytes() == weights


def _add_version(version: Path, name: str, weights: bytes) -> None:
    draft = version.with_name(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    with replacing(draft / name) as file:
        file.write(weights)
    draft.rename(version)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
