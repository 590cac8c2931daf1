"""What TensorRT asks of a graph, from docs/operators.md of github.com/onnx/onnx-tensorrt."""

import onnx
from onnx import TensorProto, helper

_FLOATS = {TensorProto.FLOAT, TensorProto.FLOAT16}
_NUMBERS = {*_FLOATS, TensorProto.INT32, TensorProto.INT64}
# The types that each operator takes as its first input. Only those that our graphs use are here.
_TYPES = {
    **dict.fromkeys(("Conv", "Erf", "Gemm", "LayerNormalization", "MatMul", "MaxPool"), _FLOATS),
    **dict.fromkeys(("ReduceMean", "Relu", "LeakyRelu", "Resize", "Sigmoid", "Softmax"), _FLOATS),
    **dict.fromkeys(
        ("Add", "Concat", "Div", "Expand", "Gather", "Max", "Min", "Mul", "Pad"), _NUMBERS
    ),
    **dict.fromkeys(("Reshape", "Shape", "Slice", "Split", "Squeeze", "Sub"), _NUMBERS),
    **dict.fromkeys(("Transpose", "Unsqueeze"), _NUMBERS),
    "Cast": {*_NUMBERS, TensorProto.UINT8},
}
# The inputs that must be known when the plan is built, and the attributes that have few choices.
_CONSTANT = {"Conv": 1, "ReduceMean": 1, "Slice": 3, "Squeeze": 1, "Unsqueeze": 1}
_CHOICES = {
    ("Resize", "mode"): (b"nearest", b"linear"),
    ("Resize", "antialias"): (0,),
    ("Resize", "coordinate_transformation_mode"): (b"half_pixel", b"asymmetric"),
}


def broken_rules(model):
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    constants = {each.name: each.data_type for each in graph.initializer}
    tensors = (*graph.input, *graph.value_info, *graph.output)
    types = constants | {each.name: each.type.tensor_type.elem_type for each in tensors}
    broken = [f"opset {it.version}" for it in model.opset_import if not 9 <= it.version <= 20]
    for node in graph.node:
        kind = node.op_type
        if types[node.input[0]] not in _TYPES.get(kind, ()):
            broken.append(f"{kind} of {TensorProto.DataType.Name(types[node.input[0]])}")
        if len({types[name] for name in node.input if name} & _FLOATS) > 1:
            broken.append(f"{kind} of mixed precision")  # a strongly typed network casts nothing
        if kind == "Cast" and node.input[0] in constants:
            constants[node.output[0]] = types[node.output[0]]
        if (
            len(node.input) > _CONSTANT.get(kind, 99)
            and node.input[_CONSTANT[kind]] not in constants
        ):
            broken.append(f"{kind} whose input {_CONSTANT[kind]} varies")
        for each in node.attribute:
            value = helper.get_attribute_value(each)
            if value not in _CHOICES.get((kind, each.name), [value]):
                broken.append(f"{kind} with {each.name} {value}")
    return broken
