"""Joining ONNX graphs into one that has a bundle's input and outputs."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import onnx.inliner
from numpy.typing import ArrayLike
from onnx import TensorProto, compose, helper, numpy_helper, version_converter

from facesift.core.errors import FacesiftError, one_line
from facesift.core.settings import CROP
from facesift.inference.bundle import HEATMAP, SCORE
from facesift.inference.inputs import FACES

# What released Triton images load.
OPSET, IR_VERSION = 18, 10
_NEWEST_OPSET = 20
_STANDARD = ("", "ai.onnx")


class GraphBuilder:
    """Values are passed about by name. `pixels` is the crop as float32."""

    def __init__(self, parts: Sequence[onnx.ModelProto]) -> None:
        """`parts` are the models that will be included, which must agree on an opset."""
        self._opset = min(max(OPSET, *map(_opset_of, parts)), _NEWEST_OPSET)
        faces = helper.make_tensor_value_info(
            FACES.name, TensorProto.UINT8, ["N", CROP.size, CROP.size, 3]
        )
        self._model = helper.make_model(helper.make_graph([], "bundle", [faces], []))
        self._graph = self._model.graph
        self._domains = {"": self._opset}
        # The cast comes first: TensorRT takes uint8 as an input and nowhere else.
        self.pixels = self.apply("Cast", FACES.name, to=TensorProto.FLOAT)

    def constant(self, values: ArrayLike, dtype: type = np.float32) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def apply(self, operator: str, *inputs: str, **attributes: object) -> str:
        name = f"{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [name], name, **attributes))  # type: ignore[arg-type]
        return name

    def include(self, part: onnx.ModelProto, source: str, title: str) -> dict[str, str]:
        """Feeds `source` to a model of one input, which is used up. Returns its outputs' names."""
        part = self._converted(part, title)
        outputs = [output.name for output in part.graph.output]
        prefix = f"part_{len(self._graph.node)}/"
        graph = compose.add_prefix_graph(part.graph, prefix, inplace=True)
        (entry,) = inputs_of(graph)
        if source == FACES.name and _only_casts(graph, entry.name):
            source = self.pixels
        self._graph.node.append(helper.make_node("Identity", [source], [entry.name], prefix))
        self._graph.node.extend(graph.node)
        self._graph.initializer.extend(graph.initializer)
        self._graph.sparse_initializer.extend(graph.sparse_initializer)
        for used in part.opset_import:
            if used.domain not in _STANDARD:
                self._domains[used.domain] = max(used.version, self._domains.get(used.domain, 0))
        return {name: prefix + name for name in outputs}

    def finish(self, outputs: Mapping[str, str], doc: str) -> onnx.ModelProto:
        shapes: dict[str, list[str | int]] = {SCORE: ["N", 1], HEATMAP: ["N", "H", "W"]}
        for name, value in outputs.items():
            self._graph.node.append(helper.make_node("Identity", [value], [name], name))
            self._graph.output.append(
                helper.make_tensor_value_info(name, TensorProto.FLOAT, shapes[name])
            )
        del self._model.opset_import[:]
        self._model.opset_import.extend(helper.make_opsetid(*it) for it in self._domains.items())
        self._model.ir_version, self._model.doc_string = IR_VERSION, doc
        return self._model

    def _converted(self, part: onnx.ModelProto, title: str) -> onnx.ModelProto:
        try:
            if part.functions:
                part = onnx.inliner.inline_local_functions(part)
            if _opset_of(part) != self._opset:
                part = version_converter.convert_version(part, self._opset)
        except Exception as error:  # the converter's errors have no common base
            raise FacesiftError(
                f"Cannot bring {title} from opset {_opset_of(part)} to {self._opset} "
                f"({one_line(error)[-200:]}); export it at opset {self._opset}."
            ) from error
        return part


def inputs_of(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Older exporters list every weight as an input too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [each for each in graph.input if each.name not in weights]


def _opset_of(model: onnx.ModelProto) -> int:
    return max((used.version for used in model.opset_import if used.domain in _STANDARD), default=0)


def _only_casts(graph: onnx.GraphProto, name: str) -> bool:
    return all(node.op_type in ("Cast", "Shape") for node in graph.node if name in node.input)
