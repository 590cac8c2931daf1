"""The paper's recipe, the starter's two, and a tiny one."""

from dataclasses import dataclass, replace

from facesift_train.models.mswt.model import MswtConfig
from facesift_train.models.recipe import TINY, Recipe


@dataclass(frozen=True, kw_only=True)
class MswtRecipe(Recipe):
    model: MswtConfig


_STARTER_MODEL = MswtConfig(
    backbone="efficientnet_b0.ra_in1k",
    widths=(16, 32, 64),
    heads=(1, 1, 2),
    # Brows to chin: the hair and the room say more about the dataset than about forgery.
    view=(48, 96, 288),
    input_size=192,
)
_STARTER = MswtRecipe(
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
    "mswt": MswtRecipe(
        model=MswtConfig(),
        steps=150_000,
        batch_size=24,
        augment=("flip",),
        learning_rate=1e-4,
        schedule="halving",
        period=60_000,
    ),
    "mswt-tiny": MswtRecipe(
        model=MswtConfig(
            backbone="test_efficientnet", widths=(8, 16, 32), heads=(1, 1, 2), input_size=96
        ),
        learning_rate=2e-3,
        **TINY,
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
