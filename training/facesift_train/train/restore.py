"""From a bundle that `export` wrote back to a torch model that can be trained on."""

from itertools import pairwise

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from facesift.core.errors import FacesiftError
from facesift.core.records import Batch
from facesift.inference.bundle import Bundle
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import FACES, Input
from facesift_train.models.config import ModelConfig
from facesift_train.models.detector import FaceModel
from facesift_train.models.families import parse_config

_PREFIX = "model."
_TOLERANCE = 1e-3


def config_of(bundle: Bundle, taken: Input = FACES) -> tuple[ModelConfig, str]:
    """Of the graph that takes this, with the name of its recipe."""
    try:
        training = bundle.card.training or {}
        own = training if taken == FACES else training[taken.name]
        return parse_config(own["model"]), own["recipe"]
    except (ValueError, KeyError, TypeError) as error:
        raise _cannot_restore(bundle) from error


@torch.no_grad()
def restore(bundle: Bundle, crops: Batch, taken: Input = FACES) -> FaceModel:
    """`crops` should be like those that it will be trained on."""
    model = config_of(bundle, taken)[0].build().eval()
    stored = _stored_weights(onnx.load_model_from_string(bundle.read_weights()[taken]).graph)
    for name, weight in model.named_parameters():
        # Adapters were merged into their layers, and start again from nothing.
        if (found := stored.get(name.replace(".frozen.", "."))) is not None:
            weight.copy_(found)
    # The exporter folded each batch norm into the convolution before it.
    hooks = [
        _unfold(norm, stored[f"{name}.weight_bias"])
        for (name, _), (_, norm) in pairwise(model.named_modules())
        if isinstance(norm, nn.BatchNorm2d) and f"{name}.weight_bias" in stored
    ]
    scores = model.assess(torch.from_numpy(crops))[0][:, 0].numpy()
    for hook in hooks:
        hook.remove()
    if not np.abs(scores - InProcessScorer(bundle, taken).score(crops)).max() <= _TOLERANCE:
        raise _cannot_restore(bundle)
    return model


def _stored_weights(graph: onnx.GraphProto) -> dict[str, Tensor]:
    values = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    for node in graph.node:
        first = node.input[0] if node.input else ""
        if node.op_type == "Cast" and first in values:
            values[node.output[0]] = values[first]
        elif node.op_type == "MatMul" and node.input[1] in values:
            values[node.output[0]] = values[node.input[1]].T
        # A linear layer's weight has lost its name, but is followed by its bias.
        elif node.op_type == "Add" and first in values and node.input[1].endswith(".bias"):
            values[node.input[1].removesuffix("bias") + "weight"] = values[first]
    return {
        name.removeprefix(_PREFIX): torch.from_numpy(value.astype(np.float32))
        for name, value in values.items()
        if name.startswith(_PREFIX)
    }


def _unfold(norm: nn.BatchNorm2d, bias: Tensor) -> torch.utils.hooks.RemovableHandle:
    """It will only add `bias`, and will still do so when training makes it use each batch."""

    def fit_to(_: nn.Module, given: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(given[0], dim=(0, 2, 3))
        state = {"running_mean": mean, "running_var": variance}
        state |= {"weight": (variance + norm.eps).sqrt(), "bias": mean + bias}
        norm.load_state_dict(state, strict=False)

    return norm.register_forward_pre_hook(fit_to)


def _cannot_restore(bundle: Bundle) -> FacesiftError:
    return FacesiftError(
        f"The model {bundle.card.name!r} cannot be trained on; give --start-from a built-in "
        "model, a run, or a bundle as `facesift-train export` wrote it."
    )
