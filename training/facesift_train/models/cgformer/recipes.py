"""The default model's recipe, the paper's, and a tiny one."""

from dataclasses import dataclass

from torch import Tensor

from facesift_train.data.synthesis.faces import FACE_VIEW
from facesift_train.models.cgformer.losses import PatchLoss, patch_loss
from facesift_train.models.cgformer.model import CgformerConfig
from facesift_train.models.detector import Prediction
from facesift_train.models.recipe import TINY, Recipe


@dataclass(frozen=True, kw_only=True)
class CgformerRecipe(Recipe):
    model: CgformerConfig
    patch_loss: PatchLoss = "soft"

    def loss(self, prediction: Prediction, labels: Tensor) -> Tensor:
        loss, patches = super().loss(prediction, labels), prediction.class_maps[: len(labels)]
        if self.patch_loss == "none":
            return loss  # Equation 6
        return (loss + patch_loss(self.patch_loss, patches, labels)) / 2  # Equation 9


RECIPES = {
    "sifter": CgformerRecipe(
        model=CgformerConfig(
            backbone="vit_small_patch14_dinov2.lvd142m",
            depth=11,
            lora_rank=16,
            view=FACE_VIEW,
            input_size=154,
            even_light=True,
            mask_head=True,
            read_out=(4, 7, 11),
        ),
        steps=2000,
        batch_size=16,
        augment=("forge",),
        reconstructions=800,
        learning_rate=3e-4,
        final_learning_rate=2e-5,
        warm_up_steps=30,
        clip_norm=1,
        average_decay=0.997,
        mask_weight=1.5,
        validate_every=0,
        checkpoint_every=250,
    ),
    "cgformer": CgformerRecipe(
        model=CgformerConfig(),
        epochs=150,
        batch_size=64,
        optimiser="sgd",
        learning_rate=0.003,
        weight_decay=1e-4,
        period=30,
        final_learning_rate=1e-7,
    ),
    "cgformer-tiny": CgformerRecipe(
        model=CgformerConfig(backbone="test_vit", input_size=96), learning_rate=1e-3, **TINY
    ),
}
