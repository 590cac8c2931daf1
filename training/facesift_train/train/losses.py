"""The training objective."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from facesift_train.data.samples import FAKE, REAL
from facesift_train.models.detector import Detector, new_mask_head
from facesift_train.models.recipe import PatchLoss, Recipe

_PATCH_SMOOTHING = 0.1
# Less than 1, since blur can erase a forgery. At 0, a model learns to clear every blurred face.
_FAKE_STEADINESS = 0.3


class Learner(nn.Module):
    """A model with its loss, and the head that only the loss needs."""

    def __init__(self, model: Detector, recipe: Recipe) -> None:
        super().__init__()
        self.model, self._recipe = model, recipe
        # Asking where the forgery is teaches more a step than asking whether there is one.
        if recipe.mask_weight and not getattr(model, "mask_head", None):
            self.mask_head = new_mask_head(model.local_channels)

    def forward(self, faces: Tensor, labels: Tensor, masks: Tensor) -> Tensor:
        recipe, count = self._recipe, len(labels)
        logits, class_maps, features, local = self.model(faces)
        loss = functional.cross_entropy(  # CGFormer's Equation 6
            logits[:count], labels, label_smoothing=recipe.label_smoothing
        )
        if recipe.patch_loss != "none":  # its Equation 9
            loss = (loss + patch_loss(recipe.patch_loss, class_maps[:count], labels)) / 2
        if recipe.mask_weight:
            loss = loss + recipe.mask_weight * self._mask_loss(local[:count], masks)
        if recipe.steadiness_weight:
            loss = loss + recipe.steadiness_weight * steadiness_loss(logits, labels)
        if recipe.alignment_weight or recipe.uniformity_weight:
            alignment, uniformity = sphere_losses(features[-1][:count], labels)
            loss = (
                loss + recipe.alignment_weight * alignment + recipe.uniformity_weight * uniformity
            )
        return loss

    def _mask_loss(self, local: Tensor, masks: Tensor) -> Tensor:
        logits = (getattr(self.model, "mask_head", None) or self.mask_head)(local)
        left, top, side = self.model.view
        masks = (2 * masks[:, None, top : top + side, left : left + side]).clamp(0, 1)
        targets = functional.adaptive_avg_pool2d(masks, logits.shape[2:])
        return functional.binary_cross_entropy_with_logits(logits, targets)


def steadiness_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The second half are worsened copies of the first, and should get its scores."""
    original, copy = (logits[:, FAKE] - logits[:, REAL]).chunk(2)
    misses = functional.smooth_l1_loss(copy, original.detach(), reduction="none")
    return (misses * torch.where(labels == FAKE, _FAKE_STEADINESS, 1)).mean()


def sphere_losses(directions: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Alignment draws a class together, and uniformity spreads all of these unit vectors out."""
    if len(labels) < 2:
        return directions.new_zeros(()), directions.new_zeros(())
    one, other = torch.triu_indices(len(labels), len(labels), 1, device=labels.device)
    distances = (directions[one] - directions[other]).square().sum(dim=1)
    alike = labels[one] == labels[other]
    alignment = (distances * alike).sum() / alike.sum().clamp(min=1)
    return alignment, (-2 * distances).exp().mean().log()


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
