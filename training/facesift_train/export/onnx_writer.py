"""Writing a torch module as one ONNX file."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from facesift_train.export.bundles import check_size
from facesift_train.export.graph_builder import IR_VERSION, OPSET

_WORTH_HALVING = 2**16


def write_onnx(
    module: torch.nn.Module,
    example: torch.Tensor,
    path: Path,
    input_name: str,
    output_names: Sequence[str],
    *,
    free_axes: Sequence[int],
    doc: str,
) -> None:
    check_size(sum(weight.nbytes for weight in module.parameters()))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    program = torch.onnx.export(
        module,
        (example,),
        input_names=[input_name],
        output_names=output_names,
        dynamic_shapes=(dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC),),
        opset_version=OPSET,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    # The exporter notes a stack trace on every node, and with it this user's file paths.
    ClearMetadataAndDocStringPass()(program.model)
    graph = program.model_proto
    _halve_losslessly(graph.graph)
    _measure_after_cast(graph.graph)
    graph.ir_version = IR_VERSION
    graph.doc_string = doc
    onnx.checker.check_model(graph)
    onnx.save(graph, path)


def _measure_after_cast(graph: onnx.GraphProto) -> None:
    """The exporter reads the batch size off the input, and TensorRT lets uint8 feed only a Cast."""
    readers = [node for node in graph.node if graph.input[0].name in node.input]
    if cast := next((node for node in readers if node.op_type == "Cast"), None):
        for node in readers:
            if node.op_type == "Shape":
                node.input[0] = cast.output[0]
        graph.node.insert(0, cast)
        del graph.node[next(at for at, node in enumerate(graph.node) if at and node == cast)]


def _halve_losslessly(graph: onnx.GraphProto) -> None:
    """Weights that float16 holds exactly are stored so. A runtime widens them as it loads."""
    casts = []
    for tensor in graph.initializer:
        if tensor.data_type != onnx.TensorProto.FLOAT or math.prod(tensor.dims) < _WORTH_HALVING:
            continue
        name, values = tensor.name, numpy_helper.to_array(tensor)
        with np.errstate(over="ignore"):
            halved = values.astype(np.float16)
        if np.array_equal(halved, values):
            tensor.CopyFrom(numpy_helper.from_array(halved, f"{name}.stored"))
            casts.append(helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    for cast in casts:
        graph.node.insert(0, cast)
