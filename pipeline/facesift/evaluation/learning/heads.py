"""A model's last layers, from `embedding` to `score`: reading them, and replacing them."""

from dataclasses import dataclass, replace

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from facesift.core.errors import FacesiftError
from facesift.core.records import Floats
from facesift.inference.bundle import SCORE, Bundle, Weights
from facesift.inference.inputs import FACES, MOTION


@dataclass(frozen=True)
class Head:
    """Over a track's stored embedding, as `analysis.combining.joined_embeddings` lays it out."""

    weights: Floats
    bias: float
    motion_size: int = 0  # how many of the last numbers are motion's, its closing 1 included

    @property
    def motion(self) -> slice:
        return slice(len(self.weights) - self.motion_size, None)

    def log_odds(self, embeddings: Floats) -> Floats:
        return embeddings @ self.weights + self.bias

    def motion_log_odds(self, embeddings: Floats) -> Floats:
        """NaN for a track that has no burst."""
        own = embeddings[:, self.motion]
        return np.where(own.any(axis=1), own @ self.weights[self.motion], np.nan)

    def towards(self, other: "Head", share: float) -> "Head":
        weights = self.weights + share * (other.weights - self.weights)
        return replace(self, weights=weights, bias=self.bias + share * (other.bias - self.bias))


class HeadLayers:
    """Only numbers change, so whatever can run, convert or tune the old graphs can the new."""

    def __init__(self, bundle: Bundle) -> None:
        self._layers = {taken: _Layer(bundle, it) for taken, it in bundle.read_weights().items()}

    @property
    def head(self) -> Head:
        head = self._layers[FACES].head
        if MOTION not in self._layers:
            return head
        motion = self._layers[MOTION].head
        weights = np.concatenate([head.weights, motion.weights, [motion.bias]])
        return Head(weights, head.bias, len(motion.weights) + 1)

    def replaced_by(self, new: Head) -> Weights:
        appearance, motion = np.split(new.weights, [new.motion.start])
        heads = {FACES: Head(appearance, new.bias), MOTION: Head(motion[:-1], motion[-1:].sum())}
        return {taken: layer.replaced_by(heads[taken]) for taken, layer in self._layers.items()}


class _Layer:
    def __init__(self, bundle: Bundle, weights: bytes) -> None:
        try:
            self._model = onnx.load_model_from_string(weights)
            graph = self._model.graph
            makers = {name: node for node in graph.node for name in node.output}
            stored = {each.name: each for each in graph.initializer}
            node = makers.pop(SCORE)
            while node.op_type != "Gemm":
                node = makers.pop(node.input[0])
            self._matrix, self._biases = (stored[name] for name in node.input[1:])
            self._is_by_row = any(
                each.name == "transB" and helper.get_attribute_value(each)
                for each in node.attribute
            )
            # One output is the log-odds, and two are the logits of real and fake.
            self._signs = np.array({1: [1.0], 2: [-1.0, 1.0]}[len(self._rows())])
        except (DecodeError, LookupError, ValueError) as error:
            raise unfit_head(bundle) from error

    @property
    def head(self) -> Head:
        biases = numpy_helper.to_array(self._biases).ravel()
        return Head(self._signs @ self._rows(), float(self._signs @ biases))

    def replaced_by(self, new: Head) -> bytes:
        """The whole graph."""
        old, shares = self.head, self._signs / len(self._signs)
        change = np.outer(shares, new.weights - old.weights)
        _add_to(self._matrix, change if self._is_by_row else change.T)
        _add_to(self._biases, shares * (new.bias - old.bias))
        weights: bytes = self._model.SerializeToString()
        return weights

    def _rows(self) -> Floats:
        matrix: Floats = numpy_helper.to_array(self._matrix)
        return matrix if self._is_by_row else matrix.T


def unfit_head(bundle: Bundle) -> FacesiftError:
    return FacesiftError(
        f"The score of the model {bundle.card.name!r} does not come from its embedding through "
        "one Gemm node and a sigmoid or softmax; export it so, or screen with --model sifter."
    )


def _add_to(tensor: onnx.TensorProto, change: Floats) -> None:
    values = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array((values + change).astype(values.dtype), tensor.name))
