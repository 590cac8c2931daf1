"""Triton's `config.pbtxt` for one model and all its versions."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf import text_format
from onnx.helper import np_dtype_to_tensor_dtype
from tritonclient.grpc import model_config_pb2 as proto

from facesift.core.errors import FacesiftError, one_line
from facesift.inference.bundle import (
    EMBEDDING,
    HEATMAP,
    SCORE,
    Card,
    card_parameter,
    parse_card,
)
from facesift.inference.inputs import FACES, Input
from facesift.inference.triton_server import declared_input

Config = Any  # Triton's ModelConfig message
Shapes = dict[str, list[int]]  # by output, without the batch axis; -1 for an axis that varies

MAX_BATCH = 32
_QUEUE_DELAY_US = 5000
# At 3.5 MB a request, this bounds what an overloaded server holds. Clients retry the rest.
_QUEUE_REQUESTS = 1024
_HEURISTIC_SEARCH = "1"


def output_shapes(model: onnx.ModelProto, name: str, taken: Input) -> Shapes:
    """Refuses a graph that Triton could not serve in batches."""
    tensors = {
        each.name: each.type.tensor_type for each in (*model.graph.input, *model.graph.output)
    }
    shapes = {}
    for tensor in (taken.name, SCORE, *(each for each in (HEATMAP, EMBEDDING) if each in tensors)):
        kind = tensors[tensor]
        dims = [dim.dim_value or -1 for dim in kind.shape.dim]
        wanted = np_dtype_to_tensor_dtype(np.dtype(taken.type if tensor == taken.name else "f4"))
        if len(dims) < 2 or dims[0] != -1 or kind.elem_type != wanted:
            raise FacesiftError(
                f"In the model {name!r}, {tensor!r} has the wrong type or no free batch axis; "
                "export it again."
            )
        shapes[tensor] = dims[1:]
    del shapes[taken.name]
    return shapes


def new_config(name: str, backend: str, outputs: Shapes, taken: Input = FACES) -> Config:
    """With no instance group, Triton runs one instance on each GPU, or else on the CPU."""
    given = declared_input(taken)
    blank = proto.ModelWarmup.Input(data_type=given.data_type, dims=given.dims, zero_data=True)
    config = proto.ModelConfig(
        name=name,
        backend=backend,
        # The default unloads all but the newest, from under the jobs that have pinned them.
        version_policy={"all": {}},
        max_batch_size=MAX_BATCH,
        input=[given],
        output=[
            {"name": output, "data_type": proto.TYPE_FP32, "dims": shape}
            for output, shape in outputs.items()
        ],
        dynamic_batching={
            "max_queue_delay_microseconds": _QUEUE_DELAY_US,
            "default_queue_policy": {"max_queue_size": _QUEUE_REQUESTS},
        },
        model_warmup=[{"name": "blank", "batch_size": 1, "inputs": {taken.name: blank}}],
    )
    add_cuda_options(config)
    return config


def add_cuda_options(config: Config) -> None:
    """Those of `--device cuda`, where the config has no choice of its own. A CPU ignores them."""
    if config.backend != "onnxruntime":
        return
    providers = config.optimization.execution_accelerators.gpu_execution_accelerator
    cuda = next((each for each in providers if each.name == "cuda"), None)
    (cuda or providers.add(name="cuda")).parameters.setdefault("use_tf32", "0")
    # Among the provider's own options, the backend would overwrite it with the exhaustive search.
    search = config.parameters["cudnn_conv_algo_search"]
    search.string_value = search.string_value or _HEURISTIC_SEARCH


def read_config(path: Path) -> Config:
    try:
        return text_format.Parse(path.read_bytes(), proto.ModelConfig())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise FacesiftError(
            f"{path} does not parse ({one_line(error)[:200]}); correct it."
        ) from error


def as_text(config: Config) -> str:
    return str(text_format.MessageToString(config, use_short_repeated_primitives=True))


def cards(config: Config) -> dict[int, Card]:
    """By version, including those that have since been removed."""
    versions = [int(digits[0]) for key in config.parameters if (digits := re.search(r"\d+$", key))]
    return {
        version: parse_card(config.parameters[key].string_value, f"{config.name}'s {key}")
        for version in versions
        if (key := card_parameter(version)) in config.parameters
    }


def add_card(config: Config, version: int, card: Card) -> None:
    config.parameters[card_parameter(version)].string_value = json.dumps(asdict(card))
