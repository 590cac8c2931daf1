"""What can be known of an FP16 graph without a GPU."""

import math

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from facesift.cli.hosting_options import DEFAULT_TOLERANCE
from facesift.hosting.conversion import halve

# Those of ours that TensorRT's table of ONNX operators lists for both FP32 and FP16.
TENSORRT_OPERATORS = {
    *("Add", "Cast", "Concat", "Conv", "Div", "Erf", "Expand", "Gather", "Gemm", "MatMul", "Min"),
    *("LayerNormalization", "MaxPool", "Mul", "Pad", "ReduceMean", "Relu", "Reshape", "Resize"),
    *("Shape", "Sigmoid", "Slice", "Softmax", "Split", "Squeeze", "Sub", "Transpose", "Unsqueeze"),
}


def _in_torch(function, *arrays, **options):
    """As a GPU does it: sums in FP32, and the result rounded to the type of the input."""
    tensors = [None if each is None else torch.from_numpy(each.astype("f4")) for each in arrays]
    return (function(*tensors, **options).numpy().astype(arrays[0].dtype),)


# ONNX's own versions of these take minutes.
class Conv(OpRun):
    def _run(self, x, w, b=None, *, strides, pads, group, **_):
        options = {"stride": strides, "padding": pads[:2], "groups": group}
        return _in_torch(torch.nn.functional.conv2d, x, w, b, **options)


class MatMul(OpRun):
    def _run(self, a, b):
        return _in_torch(torch.matmul, a, b)


class Erf(OpRun):
    def _run(self, x):
        return _in_torch(torch.erf, x)


class MaxPool(OpRun):
    def _run(self, x, *, kernel_shape, strides, pads, **_):
        options = {"kernel_size": kernel_shape, "stride": strides, "padding": pads[:2]}
        return _in_torch(torch.nn.functional.max_pool2d, x, **options)


class Resize(OpRun):
    def _run(self, x, _roi, _scales, sizes, **_):
        options = {"size": sizes[2:].tolist(), "mode": "bilinear"}
        return _in_torch(torch.nn.functional.interpolate, x, **options)


def scores_with_true_rounding(model, crops):
    """On a CPU, ONNX Runtime widens FP16 tensors, and so feels only the rounding of the weights."""
    evaluator = ReferenceEvaluator(model, new_ops=[Conv, MatMul, Erf, MaxPool, Resize])
    with np.errstate(over="ignore", invalid="ignore"):  # its sigmoid works out both branches
        return np.array([evaluator.run(["score"], {"faces": c[None]})[0].item() for c in crops])


def check_half_precision(bundle, crops, original_scores):
    weights = halve(bundle, "half")[1]
    numbers = sum(math.prod(each.dims) for each in onnx.load(bundle.weights).graph.initializer)
    assert len(weights) < 2.3 * numbers
    model = onnx.load_model_from_string(weights)
    graph = model.graph
    assert {node.op_type for node in graph.node} <= TENSORRT_OPERATORS
    assert {n.op_type for n in graph.node if "faces" in n.input} <= {"Cast", "Shape"}
    kernels = {each.name: list(each.dims) for each in graph.initializer}
    for node in graph.node:
        is_wavelet = node.op_type == "Conv" and kernels[node.input[1]] == [12, 3, 2, 2]
        if is_wavelet or node.op_type in ("Softmax", "LayerNormalization", "Resize"):
            assert not any(name.endswith(".fp16") for name in [*node.input, *node.output])
    gap = np.abs(scores_with_true_rounding(model, crops) - original_scores).max()
    assert 0 < gap < DEFAULT_TOLERANCE
