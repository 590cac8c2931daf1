"""A graph whose costly parts are FP16. TensorRT takes its precision from the file alone."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from facesift.core.errors import FacesiftError

_COLOURS = 3
_COSTLY = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
# These are FP16 if all that they are given is. Every other kind stays FP32, among them softmax,
# normalisation, means and resizing; and so does all that comes before the first costly node.
_FOLLOWING = {
    *("Add", "Sub", "Mul", "Div", "Relu", "Sigmoid", "Erf", "Gelu", "MaxPool", "Shape"),
    *("Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Slice", "Split", "Gather"),
    *("Concat", "Identity"),
}


def to_half_precision(model: onnx.ModelProto) -> onnx.ModelProto:
    """Its inputs and outputs keep their types."""
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    if any(each.HasField("g") for node in graph.node for each in node.attribute):
        raise FacesiftError(
            "A graph with loops or branches cannot be made FP16; serve it as it is."
        )
    rewriter = _Rewriter(graph)
    for node in graph.node:
        rewriter.add(node)
    for output in graph.output:
        rewriter.full(output.name)
    used = {name for node in rewriter.nodes for name in node.input}
    weights = [each for each in rewriter.weights.values() if each.name in used]
    halved = helper.make_graph(rewriter.nodes, graph.name, graph.input, graph.output, weights)
    halved.doc_string = graph.doc_string
    result = helper.make_model(
        halved, ir_version=model.ir_version, opset_imports=model.opset_import
    )
    result.doc_string = model.doc_string
    return onnx.shape_inference.infer_shapes(result, strict_mode=True)


class _Rewriter:
    """A tensor keeps its name in FP32, and has a suffix in FP16. Casts are added when needed."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights = {each.name: each for each in graph.initializer}
        self._floats = {
            each.name
            for each in (*graph.value_info, *graph.output)
            if each.type.tensor_type.elem_type == TensorProto.FLOAT
        } | {each.name for each in graph.initializer if each.data_type == TensorProto.FLOAT}
        self._constants = set(self.weights)
        self._has_filters = any(node.op_type == "Conv" for node in graph.node)
        self._born_half: set[str] = set()
        self._cast: set[str] = set()

    def add(self, original: onnx.NodeProto) -> None:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        is_weight = node.op_type == "Cast" and node.input[0] in self.weights
        if is_weight and node.output[0] in self._floats:
            # A weight that was only stored in less room.
            values = numpy_helper.to_array(self.weights[node.input[0]]).astype(np.float32)
            self.weights[node.output[0]] = numpy_helper.from_array(values, node.output[0])
            self._constants.add(node.output[0])
            return
        if node.op_type == "Constant":
            self._constants.update(node.output)
        if self._runs_in_half(node):
            self._born_half.update(self._floats.intersection(node.output))
            node.input[:] = [self.half(name) for name in node.input]
            node.output[:] = [_halved(n) if n in self._floats else n for n in node.output]
        else:
            node.input[:] = [self.full(name) for name in node.input]
        self.nodes.append(node)

    def half(self, name: str) -> str:
        if name not in self._floats:
            return name
        if name in self.weights:
            with np.errstate(over="ignore"):  # the check of the scores catches an overflow
                values = numpy_helper.to_array(self.weights[name]).astype(np.float16)
            self.weights[_halved(name)] = numpy_helper.from_array(values, _halved(name))
        elif name not in self._born_half:
            self._cast_once(name, _halved(name), TensorProto.FLOAT16)
        return _halved(name)

    def full(self, name: str) -> str:
        if name in self._born_half:
            self._cast_once(_halved(name), name, TensorProto.FLOAT)
        return name

    def _cast_once(self, source: str, target: str, kind: int) -> None:
        if target not in self._cast:
            self._cast.add(target)
            self.nodes.append(helper.make_node("Cast", [source], [target], to=kind))

    def _runs_in_half(self, node: onnx.NodeProto) -> bool:
        if node.op_type in _COSTLY:
            return self._floats.issuperset(filter(None, node.input)) and not self._is_delicate(node)
        varying = self._floats.intersection(node.input) - self._constants
        return node.op_type in _FOLLOWING and bool(varying) and varying <= self._born_half

    def _is_delicate(self, node: onnx.NodeProto) -> bool:
        """Filters of the picture, such as the wavelet, and depthwise ones: both are cheap, and take
        small differences of large numbers. A product before any filter resizes the picture."""
        if node.op_type == "MatMul":
            return not any(each.op_type == "Conv" for each in self.nodes) and self._has_filters
        kernel = self.weights.get(node.input[1])
        return node.op_type == "Conv" and kernel is not None and kernel.dims[1] <= _COLOURS


def _halved(name: str) -> str:
    return f"{name}.fp16"
