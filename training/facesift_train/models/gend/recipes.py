"""For videos unlike the training set."""

from dataclasses import dataclass

from torch import Tensor

from facesift_train.models.detector import Prediction
from facesift_train.models.gend.losses import sphere_losses
from facesift_train.models.gend.model import GendConfig
from facesift_train.models.recipe import Amount, Recipe


@dataclass(frozen=True, kw_only=True)
class GendRecipe(Recipe):
    model: GendConfig
    alignment_weight: Amount = 0
    uniformity_weight: Amount = 0

    def __post_init__(self) -> None:
        if self.mask_weight:
            raise ValueError("a GenD cannot tell where a forgery is; leave out mask_weight")
        super().__post_init__()

    def loss(self, prediction: Prediction, labels: Tensor) -> Tensor:
        alignment, uniformity = sphere_losses(prediction.features[-1][: len(labels)], labels)
        loss = super().loss(prediction, labels)
        return loss + self.alignment_weight * alignment + self.uniformity_weight * uniformity


RECIPES = {
    "gend": GendRecipe(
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
}
