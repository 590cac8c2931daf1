"""What can be known of an FP16 graph without a GPU."""

import math
from itertools import takewhile

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from facesift.cli.hosting import DEFAULT_TOLERANCE
from facesift.hosting.conversion import halve
from facesift.inference.inputs import FACES
from tests.support.tensorrt_rules import broken_rules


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
    weights = halve(bundle, "half")[1][FACES]
    original = onnx.load(bundle.path / FACES.file)
    numbers = sum(math.prod(each.dims) for each in original.graph.initializer)
    assert len(weights) < 2.3 * numbers
    model = onnx.load_model_from_string(weights)
    graph = model.graph
    assert not broken_rules(original) + broken_rules(model)
    before_the_net = takewhile(lambda node: node.op_type != "Conv", graph.node)
    assert not any(n.op_type == "MatMul" and n.output[0].endswith(".fp16") for n in before_the_net)
    kernels = {each.name: list(each.dims) for each in graph.initializer}
    for node in graph.node:
        is_wavelet = node.op_type == "Conv" and kernels[node.input[1]] == [12, 3, 2, 2]
        if is_wavelet or node.op_type in ("Softmax", "LayerNormalization", "Resize"):
            assert not any(name.endswith(".fp16") for name in [*node.input, *node.output])
    gap = np.abs(scores_with_true_rounding(model, crops) - original_scores).max()
    assert 0 < gap < DEFAULT_TOLERANCE
