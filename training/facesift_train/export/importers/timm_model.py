"""A timm classifier that somebody has trained to tell forged faces from real ones."""

import tempfile
from pathlib import Path
from typing import Any

import timm
import torch

from facesift.core.errors import FacesiftError, one_line
from facesift.core.records import Floats
from facesift.inference.bundle import Bundle, Card
from facesift_train.export.bundles import probe_crops
from facesift_train.export.importers.conventions import Preprocessing, Reading
from facesift_train.export.importers.onnx_file import import_classifier, read_classifier
from facesift_train.export.onnx_writer import write_onnx

_SELF_DESCRIBED = ("hf-hub:", "hf_hub:", "local-dir:")


def load_classifier(name: str, weights: Path | None, size: int | None) -> Any:
    """`name` is an architecture with its `weights`, or a hub repository that holds both."""
    if name.startswith(_SELF_DESCRIBED) == bool(weights):
        raise FacesiftError(
            "Give an architecture with the --weights that were trained on forgeries, or "
            "hf-hub:OWNER/NAME or local-dir:FOLDER alone."
        )
    if weights and not timm.is_model(name):
        raise FacesiftError(f"timm has no model named {name!r}; see `timm.list_models()`.")
    try:
        if not weights:
            return timm.create_model(name, pretrained=True).eval()
        return _with_weights(name, weights, size).eval()
    except Exception as error:  # from the network, the hub, or any of several file formats
        raise FacesiftError(
            f"Cannot load {name} from {weights or 'there'} ({type(error).__name__}: "
            f"{one_line(error)[:200]}); give the state dict of that very architecture."
        ) from error


def _with_weights(name: str, weights: Path, size: int | None) -> Any:
    state = timm.models.load_state_dict(str(weights), weights_only=True)
    with torch.device("meta"):
        outline: Any = timm.create_model(name).pretrained_cfg
    heads = outline["classifier"]
    classes = len(state[f"{heads if isinstance(heads, str) else heads[0]}.weight"])
    options: dict[str, Any] = {"img_size": size} if outline.get("fixed_input_size") else {}
    net = timm.create_model(name, num_classes=classes, **options)
    net.load_state_dict(state)
    return net


def import_timm(
    net: Any, preprocessing: Preprocessing, reading: Reading, card: Card, folder: Path
) -> Bundle:
    @torch.no_grad()
    def original(pictures: Floats) -> Floats:
        logits: Floats = net(torch.from_numpy(pictures)).numpy()
        return logits

    example = preprocessing.apply(probe_crops())
    try:
        answers = original(example)
    except (AssertionError, RuntimeError) as error:
        raise FacesiftError(
            f"The model does not run ({one_line(error)[:200]}); check --size."
        ) from error
    reading.check(answers)  # before the slow part
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "classifier.onnx")
        write_onnx(
            net, torch.from_numpy(example), path, "picture", ["logits"], free_axes=[0], doc=""
        )
        model = read_classifier(path)
    return import_classifier(model, preprocessing, reading, card, folder, original)
