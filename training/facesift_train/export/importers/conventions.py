"""What a classifier's file does not say: how to feed it, and how to read its answer."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from facesift.core.errors import FacesiftError
from facesift.core.records import Crops, Floats
from facesift.core.settings import CROP
from facesift_train.export.graph_builder import GraphBuilder
from facesift_train.models.preprocessing import Filter, resizing_matrix

_MAX_SIZE = 2048


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """The model is given (pixels from 0 to `pixel_max` - mean) / std, in its own channel order."""

    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    pixel_max: float = 1
    bgr: bool = False
    resize: Filter = "bilinear"
    view: tuple[int, ...] = (0, 0, CROP.size)  # left, top and side
    channels_last: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.size <= _MAX_SIZE:
            raise FacesiftError(f"--size must be from 1 to {_MAX_SIZE}.")
        for name, values in (("--mean", self.mean), ("--std", self.std)):
            if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
                raise FacesiftError(f"{name} takes one number, or three such as 0.5,0.5,0.5.")
        if min(self.std) <= 0 or not 0 < self.pixel_max < math.inf:
            raise FacesiftError("--std and --pixel-max must be above 0.")
        if max(*self.mean, *self.std) > self.pixel_max:
            raise FacesiftError(
                f"--mean and --std are too large for pixels from 0 to {self.pixel_max:g}; "
                "correct them, or add --pixel-max 255."
            )
        if min(self.std) < self.pixel_max / 255:
            raise FacesiftError(
                f"--std is too small for pixels from 0 to {self.pixel_max:g}; "
                "correct it, or --pixel-max."
            )
        *corner, side = self.view or [0]
        if len(corner) != 2 or min(corner) < 0 or not 0 < side <= CROP.size - max(corner):
            raise FacesiftError(f"--view takes LEFT,TOP,SIDE inside the {CROP.size} px crop.")

    def apply(self, crops: Crops) -> Floats:
        down, across, scale, shift = self._constants()
        image = crops[..., :: -1 if self.bgr else 1].transpose(0, 3, 1, 2).astype(np.float32)
        image = np.asarray(np.clip(down @ (image @ across), 0, 255) * scale + shift, np.float32)
        return image.transpose(0, 2, 3, 1) if self.channels_last else image

    def add_to(self, graph: GraphBuilder) -> str:
        down, across, scale, shift = map(graph.constant, self._constants())
        image = graph.apply("Transpose", graph.pixels, perm=[0, 3, 1, 2])
        image = graph.apply("MatMul", down, graph.apply("MatMul", image, across))
        if self.bgr:
            image = graph.apply("Gather", image, graph.constant([2, 1, 0], np.int64), axis=1)
        image = graph.apply("Clip", image, graph.constant(0), graph.constant(255))
        image = graph.apply("Add", graph.apply("Mul", image, scale), shift)
        return graph.apply("Transpose", image, perm=[0, 2, 3, 1]) if self.channels_last else image

    def _constants(self) -> tuple[Floats, Floats, Floats, Floats]:
        left, top, side = self.view
        down, across = (resizing_matrix(self.size, self.resize, at, side) for at in (top, left))
        mean, std = (np.array(each, np.float32).reshape(-1, 1, 1) for each in (self.mean, self.std))
        return down.numpy().T, across.numpy(), self.pixel_max / 255 / std, -mean / std


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A model with one output is taken to give the odds of class 1."""

    fake_class: int
    probabilities: bool = False  # otherwise logits

    def check(self, answers: Floats) -> None:
        """`answers` is [N, classes]."""
        classes = max(2, answers.shape[1])
        if not 0 <= self.fake_class < classes:
            raise FacesiftError(f"The model has {classes} classes; --fake-class counts from 0.")
        if not np.isfinite(answers).all():
            raise FacesiftError("The model's output is not finite; check --mean and --std.")
        in_range = ((answers >= 0) & (answers <= 1)).all()
        if self.probabilities and not in_range:
            raise FacesiftError("The model's output is not from 0 to 1; use --gives logits.")
        sums_to_one = answers.shape[1] > 1 and np.allclose(answers.sum(axis=1), 1, atol=1e-3)
        if in_range and sums_to_one and not self.probabilities:
            raise FacesiftError("The model's outputs add up to 1; use --gives probabilities.")

    def apply(self, answers: Floats) -> Floats:
        if answers.shape[1] == 1:
            chance = answers if self.probabilities else special.expit(answers)
            answers = np.hstack([1 - chance, chance])
        elif not self.probabilities:
            answers = special.softmax(answers, axis=1)
        return answers[:, self.fake_class]

    def add_to(self, graph: GraphBuilder, answers: str, classes: int) -> str:
        if classes == 1:
            chance = answers if self.probabilities else graph.apply("Sigmoid", answers)
            return chance if self.fake_class else graph.apply("Sub", graph.constant(1), chance)
        if not self.probabilities:
            answers = graph.apply("Softmax", answers, axis=1)
        return graph.apply("Gather", answers, graph.constant([self.fake_class], np.int64), axis=1)
