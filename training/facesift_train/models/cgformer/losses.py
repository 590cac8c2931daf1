"""The loss on the patch tokens."""

import math
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

PatchLoss = Literal["soft", "hard", "smooth", "pooled", "none"]
_PATCH_SMOOTHING = 0.1


def patch_loss(kind: PatchLoss, class_maps: Tensor, labels: Tensor) -> Tensor:
    """Every patch of [N, 2, h, w] takes its picture's label."""
    if kind == "pooled":
        return functional.cross_entropy(class_maps.mean(dim=(2, 3)), labels)
    targets = labels[:, None, None].expand(-1, *class_maps.shape[2:])
    smoothing = _PATCH_SMOOTHING if kind == "smooth" else 0
    losses = functional.cross_entropy(
        class_maps, targets, reduction="none", label_smoothing=smoothing
    )
    if kind == "soft":
        # Equation 8 as printed is a step, with no gradient. This is what the text describes:
        # no penalty once a patch is on the right side of 0.5, max(0, log 0.5 - log p).
        losses = torch.relu(losses + math.log(0.5))
    return losses.mean()
