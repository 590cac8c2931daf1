"""Named ways to train, and overriding their fields."""

import difflib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from facesift.core.errors import FacesiftError
from facesift_train.models.configs import (
    FACE_VIEW,
    CgformerConfig,
    GendConfig,
    ModelConfig,
    MswtConfig,
    Positive,
)

Count = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, lt=1)]
Augmentation = Literal["flip", "camera", "compression", "self-blend", "forge"]
PatchLoss = Literal["soft", "hard", "smooth", "pooled", "none"]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """docs/training.md explains each field."""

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
    patch_loss: PatchLoss = "none"
    mask_weight: Amount = 0
    steadiness_weight: Amount = 0
    alignment_weight: Amount = 0
    uniformity_weight: Amount = 0

    validate_every: Count = 2000  # 0 keeps the last weights
    validation_frames: Positive = 8
    checkpoint_every: Positive = 500
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    def __post_init__(self) -> None:
        if not self.steps and not self.epochs:
            raise ValueError("either steps or epochs is needed")
        if self.mask_weight and self.model.family == "gend":
            raise ValueError("a GenD cannot tell where a forgery is; leave out mask_weight")
        if self.mask_weight and "forge" not in self.augment:
            raise ValueError(
                "mask_weight is a loss on where a forgery lies, which only the forge augmentation "
                "knows; add --set mask_weight=0, or --set augment=forge"
            )
        if (self.alignment_weight or self.uniformity_weight) and self.model.family != "gend":
            raise ValueError("alignment_weight and uniformity_weight need a GenD")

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


_CGFORMER = Recipe(
    model=CgformerConfig(),
    epochs=150,
    batch_size=64,
    optimiser="sgd",
    learning_rate=0.003,
    weight_decay=1e-4,
    period=30,
    final_learning_rate=1e-7,
    patch_loss="soft",
)
_MSWT_TINY = Recipe(
    model=MswtConfig(
        backbone="test_efficientnet", widths=(8, 16, 32), heads=(1, 1, 2), input_size=96
    ),
    pretrained=False,
    steps=150,
    batch_size=8,
    augment=("flip",),
    learning_rate=2e-3,
    warm_up_steps=10,
    validate_every=50,
    checkpoint_every=25,
)
_STARTER_MODEL = MswtConfig(
    backbone="efficientnet_b0.ra_in1k",
    widths=(16, 32, 64),
    heads=(1, 1, 2),
    # Brows to chin: the hair and the room say more about the dataset than about forgery.
    view=(48, 96, 288),
    input_size=192,
)
_STARTER = Recipe(
    model=_STARTER_MODEL,
    frozen_stages=1,  # the costliest to train on a CPU
    steps=2800,
    batch_size=16,
    augment=("forge",),
    learning_rate=6e-4,
    weight_decay=0.05,
    final_learning_rate=3e-5,
    warm_up_steps=50,
    clip_norm=2,
    average_decay=0.997,
    label_smoothing=0.05,
    mask_weight=2,
    validate_every=0,
    checkpoint_every=100,
)
RECIPES = {
    "sifter": Recipe(
        model=CgformerConfig(
            backbone="vit_small_patch14_dinov2.lvd142m",
            depth=11,
            lora_rank=16,
            view=FACE_VIEW,
            input_size=154,
            even_light=True,
            mask_head=True,
        ),
        steps=5500,
        batch_size=24,
        augment=("forge",),
        learning_rate=3e-4,
        final_learning_rate=2e-5,
        warm_up_steps=30,
        clip_norm=1,
        average_decay=0.998,
        patch_loss="soft",
        mask_weight=1,
        validate_every=0,
        checkpoint_every=250,
    ),
    "mswt": Recipe(
        model=MswtConfig(),
        steps=150_000,
        batch_size=24,
        augment=("flip",),
        learning_rate=1e-4,
        schedule="halving",
        period=60_000,
    ),
    "cgformer": _CGFORMER,
    "gend": Recipe(
        model=GendConfig(),
        steps=20_000,
        batch_size=64,
        augment=("flip", "camera", "compression", "self-blend"),
        paired=True,
        learning_rate=3e-4,
        weight_decay=0,
        final_learning_rate=1e-6,
        warm_up_steps=500,
        alignment_weight=0.1,
        uniformity_weight=0.5,
        validate_every=1000,
    ),
    "mswt-tiny": _MSWT_TINY,
    "cgformer-tiny": replace(
        _MSWT_TINY,
        model=CgformerConfig(backbone="test_vit", input_size=96),
        learning_rate=1e-3,
        patch_loss="soft",
    ),
    "starter": _STARTER,
    "starter-steady": replace(
        _STARTER,
        model=replace(_STARTER_MODEL, even_light=True),
        steps=480,
        batch_size=8,
        learning_rate=3e-4,
        warm_up_steps=20,
        average_decay=0.99,
        steadiness_weight=0.7,
        seed=1,  # or it would be shown the first run's pictures again
    ),
}


def choose_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Each override is FIELD=VALUE, such as `steps=500` or `model.fusion=fsa`."""
    if name.lower() not in RECIPES:
        raise FacesiftError(f"No recipe {name!r}; choose one of {', '.join(RECIPES)}.")
    fields = as_plain(RECIPES[name.lower()])
    changed = {_override(fields, override) for override in overrides}
    if "epochs" in changed and fields["epochs"] and RECIPES[name.lower()].steps:
        fields |= dict.fromkeys({"steps", "period"} - changed)  # the recipe's were in steps
    try:
        return TypeAdapter(Recipe).validate_python(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        names = [str(part) for part in problem["loc"] if part != fields["model"]["family"]]
        where, what = ".".join(names), problem["msg"].removeprefix("Value error, ")
        raise FacesiftError(f"--set {where}: {what}." if where else f"{what}.") from error


def as_plain(recipe: Recipe) -> dict[str, Any]:
    fields: dict[str, Any] = TypeAdapter(Recipe).dump_python(recipe, mode="json")
    return fields


def _override(fields: dict[str, Any], override: str) -> str:
    path, equals, text = (part.strip() for part in override.partition("="))
    path = path.lower().replace("-", "_")
    known = [
        *(name for name in fields if name != "model"),
        *(f"model.{n}" for n in fields["model"]),
    ]
    if not equals or path not in known:
        close = difflib.get_close_matches(path, known, n=3, cutoff=0.5) or known
        raise FacesiftError(f"--set takes FIELD=VALUE, not {override!r}; try {', '.join(close)}.")
    holder, name = (fields["model"], path[6:]) if path.startswith("model.") else (fields, path)
    if isinstance(holder[name], list):
        items = [item.strip(" '\"") for item in text.strip("[]()").split(",")]
        holder[name] = [item for item in items if item.lower() not in ("", "none")]
    elif text.lower() in ("", "null") or (text.lower() == "none" and name != "patch_loss"):
        holder[name] = None
    else:
        holder[name] = text
    return path
