"""The recipe of the default model's motion part."""

from dataclasses import dataclass

from facesift_train.models.motion.model import MotionConfig
from facesift_train.models.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class MotionRecipe(Recipe):
    model: MotionConfig

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steadiness_weight or {"compression", "self-blend"} & set(self.augment):
            raise ValueError(
                "steadiness_weight, compression and self-blend are for single faces; a motion "
                "model takes the augmentations forge, flip and camera"
            )


RECIPES = {
    "motion": MotionRecipe(
        model=MotionConfig(),
        pretrained=False,
        steps=3000,
        batch_size=48,
        augment=("forge", "flip", "camera"),
        learning_rate=3e-3,
        weight_decay=0.05,
        warm_up_steps=200,
        label_smoothing=0.1,
        mask_weight=1,
        average_decay=0.997,
        checkpoint_every=1000,
        validate_every=0,
    ),
}
