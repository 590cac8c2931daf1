"""How a model is trained: the fields that every family's recipes have."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, TypeAdapter
from torch import Tensor, nn
from torch.nn import functional

from facesift_train.data.augmentation import Augmentation
from facesift_train.models.config import Count, ModelConfig, Positive
from facesift_train.models.detector import Prediction

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, lt=1)]
# For the -tiny recipes, which try the commands in seconds and download nothing.
TINY: dict[str, Any] = {"pretrained": False, "steps": 150, "batch_size": 8, "augment": ("flip",)}
TINY |= {"warm_up_steps": 10, "validate_every": 50, "checkpoint_every": 25}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """docs/reference/training.md explains each field."""

    model: ModelConfig
    pretrained: bool = True
    backbone_weights: Path | None = None
    frozen_stages: Count = 0

    steps: Positive | None = None  # if given, it replaces epochs
    epochs: Positive | None = None
    batch_size: Annotated[int, Field(ge=2)]
    augment: tuple[Augmentation, ...] = ()
    paired: bool = False
    reconstructions: Positive = 1500
    burst_twins: Positive = 4000

    optimiser: Literal["adamw", "sgd"] = "adamw"
    learning_rate: Amount
    weight_decay: Amount = 0.01
    momentum: Share = 0.9
    schedule: Literal["halving", "cosine"] = "cosine"
    period: Positive | None = None  # in epochs if the recipe has them, or else in steps
    final_learning_rate: Amount = 0
    warm_up_steps: Count = 0
    clip_norm: Amount = 0
    average_decay: Share = 0

    label_smoothing: Share = 0
    mask_weight: Amount = 0
    steadiness_weight: Amount = 0

    validate_every: Count = 2000  # 0 keeps the last weights
    validation_frames: Positive = 8
    checkpoint_every: Positive = 500
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    def __post_init__(self) -> None:
        if not self.steps and not self.epochs:
            raise ValueError("either steps or epochs is needed")
        if self.mask_weight and "forge" not in self.augment:
            raise ValueError(
                "mask_weight is a loss on where a forgery lies, which only the forge augmentation "
                "knows; add --set mask_weight=0, or --set augment=forge"
            )

    def total_steps(self, steps_per_epoch: int) -> int:
        return self.steps or (self.epochs or 0) * steps_per_epoch

    def learning_rate_at(self, step: int, steps_per_epoch: int) -> float:
        """Steps count from 1. As in PyTorch, a cosine rises again once its period is over."""
        unit = steps_per_epoch if self.epochs else 1
        elapsed = (step - 1) // unit
        period = self.period or self.total_steps(steps_per_epoch) / unit
        if self.schedule == "halving":
            rate = self.learning_rate * math.pow(0.5, elapsed // period)
        else:
            span = self.learning_rate - self.final_learning_rate
            rate = self.final_learning_rate + span * (1 + math.cos(math.pi * elapsed / period)) / 2
        return rate * min(1, step / max(1, self.warm_up_steps))

    def make_optimiser(self, model: nn.Module) -> torch.optim.Optimizer:
        weights, decay = model.parameters(), self.weight_decay
        if self.optimiser == "sgd":
            return torch.optim.SGD(weights, momentum=self.momentum, weight_decay=decay)
        return torch.optim.AdamW(weights, weight_decay=decay, fused=True)

    def loss(self, prediction: Prediction, labels: Tensor) -> Tensor:
        """A family adds its own terms. The labels are those of the first so many pictures."""
        logits = prediction.logits[: len(labels)]
        return functional.cross_entropy(logits, labels, label_smoothing=self.label_smoothing)

    def as_plain(self) -> dict[str, Any]:
        return dict(TypeAdapter(type(self)).dump_python(self, mode="json"))
