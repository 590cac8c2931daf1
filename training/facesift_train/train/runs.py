"""A run's folder: what was asked for, the weights that were chosen, and the state to resume."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

from facesift.core.errors import FacesiftError, one_line
from facesift.storage.files import replacing, writing_to
from facesift_train.files import read_record
from facesift_train.models.detector import FaceModel
from facesift_train.models.families import StoredRecipe

log = logging.getLogger(__name__)

FORMAT_VERSION = 4  # a reader of 3 would pass over a CGFormer's `read_out`
PLAN, WEIGHTS, CHECKPOINT, LOG = "run.json", "model.safetensors", "checkpoint.pt", "train.log"
START, RECONSTRUCTIONS, TWINS = "start.safetensors", "reconstructions", "twins"
SNAPSHOTS, ERRORS = "snapshots", "errors.log"
TENSORBOARD, EVALUATION, FINISHED = "tensorboard", "evaluation", "finished"


@dataclass(frozen=True, kw_only=True)
class Plan:
    name: str  # of the recipe
    recipe: StoredRecipe
    data: list[Path]
    fingerprints: list[str]  # of the data
    started_from: Path | None
    crop: dict[str, Any]
    trained_on: list[str]
    terms: list[str]
    # Source videos that this run, or one that it started from, learns from and is chosen on.
    trained_sources: list[str]
    validated_sources: list[str]
    format_version: int = FORMAT_VERSION


def is_run(folder: str | Path) -> bool:
    return Path(folder, PLAN).is_file()


def read_plan(run: Path) -> Plan:
    if not is_run(run):
        raise FacesiftError(f"{run} is not a run; give the folder that was `fit`'s --output.")
    return read_record(run / PLAN, Plan, FORMAT_VERSION)


def append_line(path: Path, line: str) -> None:
    with writing_to(path.parent), path.open("a", errors="backslashreplace") as file:
        print(line, file=file)


def load_model(run: Path) -> FaceModel:
    model = read_plan(run).recipe.model.build()
    if not (run / WEIGHTS).exists():
        raise FacesiftError(f"{run} has no trained weights yet; run the same `fit` again.")
    load_weights(model, run / WEIGHTS)
    if not (run / FINISHED).exists():
        log.warning("%s is not finished; these are its weights of step %d", run, chosen_step(run))
    return model.eval()


def chosen_step(run: Path) -> int:
    with safetensors.safe_open(run / WEIGHTS, "pt") as weights:
        return int(weights.metadata()["step"])


def save_snapshot(model: FaceModel, run: Path, step: int) -> None:
    """Only what learns, which is little where there are adapters."""
    learnt = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    with writing_to(run):
        (run / SNAPSHOTS).mkdir(exist_ok=True)
    _save(learnt, run / SNAPSHOTS / f"{step}.safetensors", {})


def load_snapshot(run: Path, step: int) -> FaceModel:
    model, path = load_model(run), run / SNAPSHOTS / f"{step}.safetensors"
    if not path.exists():
        raise FacesiftError(f"{run} has no snapshot of step {step}; see {path.parent}.")
    model.load_state_dict(safetensors.torch.load_file(path), strict=False)
    return model


def save_weights(module: nn.Module, path: Path, **notes: str) -> None:
    _save(module.state_dict(), path, notes)


def _save(weights: Mapping[str, Tensor], path: Path, notes: dict[str, str]) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}
    with replacing(path) as file:
        file.write(safetensors.torch.save(tensors, notes))


def load_weights(module: nn.Module, path: Path) -> None:
    try:
        module.load_state_dict(safetensors.torch.load(path.read_bytes()))
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = one_line(error)[:200]
        raise FacesiftError(f"{path} does not fit this model ({cause}); check the run.") from error
