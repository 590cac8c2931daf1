"""A transformer's large matrix products in 8 bits, for CPUs that have instructions for that.

The bundle keeps its FP32 graph, which GPUs and Triton run. The CPU scores one face at a time, so a
face's score depends on no other. docs/reference/speed.md says how far scores move.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

_SMALLEST_SIDE = 384  # of a weight matrix that is worth it
_CONTRIB, _LAST_AXIS = "com.microsoft", "last_axis"


def has_int8_instructions() -> bool:
    """Without VNNI, ONNX Runtime's 8-bit sums can overflow."""
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        return "_vnni" in next((line for line in lines if line.startswith("flags")), "")
    return False


def in_eight_bits(data: bytes) -> bytes:
    model = onnx.load_model_from_string(data)
    graph, nodes = model.graph, []
    stored = {each.name: each for each in graph.initializer}
    casts = (node for node in graph.node if node.op_type == "Cast" and node.input[0] in stored)
    stored |= {node.output[0]: stored[node.input[0]] for node in casts}
    constants = {_LAST_AXIS: np.array([-1])}
    for node in graph.node:
        weights = stored.get(node.input[1]) if node.op_type == "MatMul" else None
        if weights is None or len(weights.dims) != 2 or min(weights.dims) < _SMALLEST_SIDE:
            nodes.append(node)
            continue
        matrix, result = numpy_helper.to_array(weights).astype(np.float32), node.output[0]
        steps = np.abs(matrix).max(axis=0, initial=1e-12) / 127
        constants[f"{result}.weights"] = np.rint(matrix / steps).astype(np.int8)
        constants[f"{result}.steps"] = steps
        nodes += _product(node.input[0], result, by_token=matrix.shape[0] > matrix.shape[1])
    used = {name for node in nodes for name in node.input}
    nodes = [node for node in nodes if node.op_type != "Cast" or node.output[0] in used]
    used = {name for node in nodes for name in node.input}
    tensors = [each for each in graph.initializer if each.name in used]
    tensors += [numpy_helper.from_array(values, name) for name, values in constants.items()]
    rewritten = helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors)
    opsets = [*model.opset_import, helper.make_opsetid(_CONTRIB, 1)]
    model = helper.make_model(rewritten, opset_imports=opsets, ir_version=model.ir_version)
    return bytes(model.SerializeToString())


def _product(tokens: str, result: str, *, by_token: bool) -> list[onnx.NodeProto]:
    """After an MLP's activation a few tokens are huge, so there each gets a scale of its own."""

    def product(given: str, made: str) -> onnx.NodeProto:
        inputs = [given, f"{result}.weights", f"{result}.steps"]
        return helper.make_node("DynamicQuantizeMatMul", inputs, [made], domain=_CONTRIB)

    if not by_token:
        return [product(tokens, result)]
    sizes, scale, scaled, small = (f"{result}.{each}" for each in ("abs", "max", "in", "out"))
    return [
        helper.make_node("Abs", [tokens], [sizes]),
        helper.make_node("ReduceMax", [sizes, _LAST_AXIS], [scale]),
        helper.make_node("Div", [tokens, scale], [scaled]),
        product(scaled, small),
        helper.make_node("Mul", [small, scale], [result]),
    ]
