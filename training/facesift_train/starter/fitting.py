"""Training the starter detector, resumably, on a CPU."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from facesift_train.models.mswt import Mswt, MswtConfig, Prediction
from facesift_train.starter.autoencoder import Autoencoder, fit_autoencoder
from facesift_train.starter.canvas import Pixels
from facesift_train.starter.faces import RealFace
from facesift_train.starter.pairs import Pair, PairMaker
from facesift_train.starter.scenes import Pose, stage

log = logging.getLogger(__name__)

STARTER_MODEL = MswtConfig(
    backbone="efficientnet_b0.ra_in1k",
    widths=(16, 32, 64),
    heads=(1, 1, 2),
    # Brows to chin: the hair and the room say more about the dataset than about forgery.
    view=(48, 96, 288),
    input_size=192,
)
_STEPS_BETWEEN_CHECKPOINTS = 100
_MASK_STAGE = 2


@dataclass(frozen=True, kw_only=True)
class Recipe:
    model: MswtConfig = field(default=STARTER_MODEL)
    pretrained: bool = True
    steps: int = 2800
    frozen_stages: int = 1  # the costliest to train on a CPU
    pairs_per_step: int = 8
    learning_rate: float = 6e-4
    weight_decay: float = 0.05
    mask_weight: float = 2.0
    average_decay: float = 0.997
    autoencoder_steps: int = 1200
    seed: int = 0


def fit_starter(recipe: Recipe, faces: Sequence[RealFace], checkpoint: Path) -> Mswt:
    """Goes on from `checkpoint` if it exists. Returns a moving average of the weights."""
    torch.manual_seed(recipe.seed)
    saved = torch.load(checkpoint, weights_only=True) if checkpoint.exists() else None
    model = Mswt(recipe.model, pretrained=recipe.pretrained and saved is None)
    for frozen in model.stages[: recipe.frozen_stages]:
        frozen.requires_grad_(False).eval()
    # Asking where the forgery is teaches much more a step than asking only whether there is one.
    mask_head = nn.Conv2d(model.channels[_MASK_STAGE], 1, 1)
    learner = nn.ModuleList([model, mask_head]).to(memory_format=torch.channels_last)
    average = AveragedModel(
        model, multi_avg_fn=get_ema_multi_avg_fn(recipe.average_decay), use_buffers=True
    )
    optimiser = torch.optim.AdamW(
        learner.parameters(), weight_decay=recipe.weight_decay, fused=True
    )
    autoencoder = Autoencoder() if saved else _fit_autoencoder(faces, recipe)
    parts: dict[str, Any] = {
        "learner": learner,
        "average": average,
        "optimiser": optimiser,
        "ae": autoencoder,
    }
    if saved:
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    losses, started = [], time.monotonic()
    for step in range(saved["step"] + 1 if saved else 1, recipe.steps + 1):
        # Seeded by step, so that a resumed run sees what an unbroken one would have.
        maker = PairMaker(faces, autoencoder, np.random.default_rng([recipe.seed, step]))
        pairs = [maker.draw() for _ in range(recipe.pairs_per_step)]
        crops = np.stack([pair.real for pair in pairs] + [pair.fake for pair in pairs])
        prediction = model(torch.from_numpy(crops))
        labels = torch.arange(2).repeat_interleave(len(pairs))
        class_loss = functional.cross_entropy(prediction.logits, labels, label_smoothing=0.05)
        mask_loss = _mask_loss(mask_head, prediction, pairs, recipe.model)
        optimiser.zero_grad()
        (class_loss + recipe.mask_weight * mask_loss).backward()
        nn.utils.clip_grad_norm_(learner.parameters(), 2.0)
        optimiser.param_groups[0]["lr"] = _learning_rate(recipe, step)
        optimiser.step()
        if step <= recipe.steps // 4:
            average.n_averaged.zero_()  # the early weights are not worth remembering
        average.update_parameters(model)
        losses.append((class_loss.item(), mask_loss.item()))
        if step % _STEPS_BETWEEN_CHECKPOINTS == 0 or step == recipe.steps:
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save({**state, "step": step}, checkpoint.with_suffix(".tmp"))
            checkpoint.with_suffix(".tmp").replace(checkpoint)
            log.info(
                "step %d of %d: class loss %.3f, mask loss %.3f, %.0f s",
                *(step, recipe.steps, *np.mean(losses, axis=0), time.monotonic() - started),
            )
            losses.clear()
    model.load_state_dict(average.module.state_dict())
    return model.eval()


def _learning_rate(recipe: Recipe, step: int) -> float:
    warm_up = min(1, step / 50)
    return (
        recipe.learning_rate * warm_up * (0.525 + 0.475 * math.cos(math.pi * step / recipe.steps))
    )


def _mask_loss(
    head: nn.Module, prediction: Prediction, pairs: Sequence[Pair], config: MswtConfig
) -> Tensor:
    logits = head(prediction.features[_MASK_STAGE])
    left, top, side = config.view
    masks = torch.from_numpy(np.stack([pair.mask for pair in pairs]))
    masks = masks[:, None, top : top + side, left : left + side]
    masks = functional.adaptive_avg_pool2d((2 * masks).clamp(0, 1), logits.shape[2:])
    return functional.binary_cross_entropy_with_logits(
        logits, torch.cat([torch.zeros_like(masks), masks])
    )


def _fit_autoencoder(faces: Sequence[RealFace], recipe: Recipe) -> Autoencoder:
    rng = np.random.default_rng(recipe.seed)
    patch = 64

    def draw_face() -> Pixels:
        side = int(rng.integers(96, 224))
        pixels = stage(faces[int(rng.integers(len(faces)))], side, Pose.draw(rng), rng).pixels
        centre = rng.uniform([0.35, 0.45], [0.65, 0.75]) * side
        left, top = np.clip(centre - patch / 2, 0, side - patch).astype(int)
        return pixels[top : top + patch, left : left + patch]

    log.info("training the autoencoder that makes some of the forgeries")
    return fit_autoencoder(draw_face, recipe.autoencoder_steps)
