"""A classifier in ONNX, with its preprocessing put in front of it and its reading behind."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, external_data_helper, helper

from facesift.core.errors import FacesiftError, one_line
from facesift.core.records import Floats
from facesift.inference.bundle import SCORE, Bundle, Card, load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import FACES
from facesift_train.export.bundles import add_card, check_parity, check_size, drafting, probe_crops
from facesift_train.export.graph_builder import GraphBuilder, inputs_of
from facesift_train.export.importers.conventions import Preprocessing, Reading

_FATAL_ONLY = 4
_PASSING_ON = ("Identity", "Cast", "Flatten", "Reshape", "Squeeze", "Unsqueeze")
_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)


def read_classifier(path: Path, output: str | None = None) -> onnx.ModelProto:
    """Of its outputs, only the wanted one is left."""
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
        check_size(sum(map(_bytes_in, model.graph.initializer)))
        external_data_helper.load_external_data_for_model(model, str(path.parent))
    except FacesiftError:
        raise
    except Exception as error:  # protobuf's, onnx's and the system's
        raise FacesiftError(
            f"Cannot read {path} as ONNX ({one_line(error)[:200]}); export or copy it again."
        ) from error
    inputs, names = inputs_of(model.graph), [each.name for each in model.graph.output]
    shape = _shape(inputs[0]) if len(inputs) == 1 else []
    if len(shape) != 4 or 3 not in shape[1::2] or _element(inputs[0]) not in _FLOATS:
        raise FacesiftError(
            f"{path} must have one input of floats, [N, 3, H, W] or [N, H, W, 3]; export it so."
        )
    if output not in names and (output or len(names) != 1):
        raise FacesiftError(f"{path} gives {', '.join(names)}; choose one with --tensor.")
    for other in [each for each in model.graph.output if output not in (None, each.name)]:
        model.graph.output.remove(other)
    return model


def picture_layout(model: onnx.ModelProto, size: int | None) -> tuple[int, bool]:
    """Its side and whether its channels come last. `size` is for a model that takes any."""
    shape = _shape(inputs_of(model.graph)[0])
    channels_last = shape[1] != 3
    sides = {side for side in (*(shape[1:3] if channels_last else shape[2:]), size) if side}
    if not sides:
        raise FacesiftError("The model takes any size; give the one it was trained at as --size.")
    if len(sides) > 1:
        raise FacesiftError(f"The model takes {shape[1:]}; it must be square, and match --size.")
    return sides.pop(), channels_last


def import_classifier(
    model: onnx.ModelProto,
    preprocessing: Preprocessing,
    reading: Reading,
    card: Card,
    folder: Path,
    original: Callable[[Floats], Floats] | None = None,
) -> Bundle:
    """`original` is the network that `model` was exported from, if it is at hand."""
    crops, entry = probe_crops(), inputs_of(model.graph)[0]
    element = _element(entry)
    pictures = preprocessing.apply(crops).astype(helper.tensor_dtype_to_np_dtype(element))
    _free_batch_axis(model)
    answers = original(pictures) if original else _one_by_one(model, entry.name, pictures)
    reading.check(answers)
    if not reading.probabilities and _last_operator(model) == "Sigmoid":
        raise FacesiftError("The model ends in a sigmoid; use --gives probabilities.")

    graph = GraphBuilder([model])
    picture = graph.apply("Cast", preprocessing.add_to(graph), to=element)
    (answer,) = graph.include(model, picture, "the model").values()
    answer = graph.apply("Cast", answer, to=TensorProto.FLOAT)
    answer = graph.apply("Reshape", answer, graph.constant([-1, answers.shape[1]], np.int64))
    whole = graph.finish({SCORE: reading.add_to(graph, answer, answers.shape[1])}, card.terms)
    try:
        together = _runner(whole, FACES.name)(crops).reshape(len(crops))
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise FacesiftError(
            f"The model does not take several faces at once ({one_line(error)[-150:]}); "
            "export it with a free batch axis."
        ) from error

    stated = {"preprocessing": asdict(preprocessing), "reading": asdict(reading)}
    card = replace(card, training=(card.training or {}) | stated)
    with drafting(folder) as draft:
        onnx.save(whole, draft / FACES.file)
        for scores in (together, InProcessScorer(add_card(draft, card)).score(crops)):
            check_parity(scores, reading.apply(answers), "the model")
    return load_bundle(folder)


def _one_by_one(model: onnx.ModelProto, name: str, pictures: Floats) -> Floats:
    try:
        run = _runner(model, name)
        answers = np.stack([run(picture[None]) for picture in pictures]).astype(np.float32)
    except Exception as error:
        raise FacesiftError(
            f"The model does not run ({one_line(error)[-200:]}); check --size, or export it again."
        ) from error
    if answers[0].squeeze().ndim > 1:
        raise FacesiftError(
            f"The model gives {list(answers[0].shape)}, not a number for each class; "
            "export it with its classifier, or choose another --tensor."
        )
    return answers.reshape(len(pictures), -1)


def _runner(model: onnx.ModelProto, name: str) -> Callable[[np.ndarray], Floats]:
    """Unlike the pipeline's, it prints nothing on failure, which here is an answer."""
    import onnxruntime  # after facesift.inference.runtime has turned its telemetry off

    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=0
    )
    return lambda batch: session.run(None, {name: batch})[0]


def _last_operator(model: onnx.ModelProto) -> str:
    """The last that computes anything."""
    makers = {name: node for node in model.graph.node for name in node.output}
    node = makers.get(model.graph.output[0].name)
    while node and node.op_type in _PASSING_ON:
        node = makers.get(node.input[0])
    return node.op_type if node else ""


def _free_batch_axis(model: onnx.ModelProto) -> None:
    """Many files state a batch of one although nothing in them depends on it."""
    del model.graph.value_info[:]
    for value in (*inputs_of(model.graph), *model.graph.output):
        for axis in value.type.tensor_type.shape.dim[:1]:
            axis.dim_param = "N"


def _shape(value: onnx.ValueInfoProto) -> list[int | None]:
    return [max(axis.dim_value, 0) or None for axis in value.type.tensor_type.shape.dim]


def _element(value: onnx.ValueInfoProto) -> int:
    return value.type.tensor_type.elem_type


def _bytes_in(tensor: TensorProto) -> int:
    return math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
