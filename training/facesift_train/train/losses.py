"""The training objective: the recipe's loss, and those that any family can have."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from facesift_train.data.samples import FAKE, REAL
from facesift_train.models.detector import FaceModel, new_mask_head
from facesift_train.models.recipe import Recipe

# Less than 1, since blur can erase a forgery. At 0, a model learns to clear every blurred face.
_FAKE_STEADINESS = 0.3


class Learner(nn.Module):
    """A model with its loss, and the head that only the loss needs."""

    def __init__(self, model: FaceModel, recipe: Recipe) -> None:
        super().__init__()
        self.model, self._recipe = model, recipe
        # Asking where the forgery is teaches more a step than asking whether there is one.
        if recipe.mask_weight and not model.mask_head:
            self.mask_head = new_mask_head(model.local_channels)

    def forward(self, faces: Tensor, labels: Tensor, masks: Tensor) -> Tensor:
        recipe, prediction = self._recipe, self.model(faces)
        loss = recipe.loss(prediction, labels)
        if recipe.mask_weight:
            loss = loss + recipe.mask_weight * self._mask_loss(prediction.local, masks)
        if recipe.steadiness_weight:
            loss = loss + recipe.steadiness_weight * steadiness_loss(prediction.logits, labels)
        return loss

    def _mask_loss(self, local: Tensor, masks: Tensor) -> Tensor:
        logits = (self.model.mask_head or self.mask_head)(local[: len(masks)])
        left, top, side = self.model.view
        masks = (2 * masks[:, None, top : top + side, left : left + side]).clamp(0, 1)
        targets = functional.adaptive_avg_pool2d(masks, logits.shape[2:])
        return functional.binary_cross_entropy_with_logits(logits, targets)


def steadiness_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The second half are worsened copies of the first, and should get its scores."""
    original, copy = (logits[:, FAKE] - logits[:, REAL]).chunk(2)
    misses = functional.smooth_l1_loss(copy, original.detach(), reduction="none")
    return (misses * torch.where(labels == FAKE, _FAKE_STEADINESS, 1)).mean()
