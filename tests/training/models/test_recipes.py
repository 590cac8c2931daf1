import re
from pathlib import Path

import pytest
import torch

from facesift.core.errors import FacesiftError
from facesift_train.models.families import RECIPES, choose_recipe


def test_mswts_schedule_is_the_papers():
    rates = [RECIPES["mswt"].learning_rate_at(step, 7) for step in (1, 60_000, 60_001, 150_000)]
    assert rates == pytest.approx([1e-4, 1e-4, 5e-5, 2.5e-5])


def test_cgformers_schedule_is_pytorchs():
    recipe, optimiser = RECIPES["cgformer"], torch.optim.SGD([torch.zeros(1)], 0.003)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 30, 1e-7)
    assert recipe.total_steps(10) == 1500
    for epoch in range(150):
        assert recipe.learning_rate_at(10 * epoch + 4, 10) == pytest.approx(
            schedule.get_last_lr()[0], rel=1e-4
        )
        optimiser.step()
        schedule.step()


def test_overrides():
    recipe = choose_recipe(
        "MSWT",
        ["augment=flip, compression", "Learning-Rate=3e-4", "model.heads=[2,2,4]", "epochs=3"],
    )
    assert (recipe.augment, recipe.learning_rate) == (("flip", "compression"), 3e-4)
    assert (recipe.model.heads, recipe.total_steps(10)) == ((2, 2, 4), 30)
    assert choose_recipe("mswt", ["period=3", "epochs=10"]).period == 3
    assert choose_recipe("mswt", ["augment=none"]).augment == ()
    assert choose_recipe("cgformer", ["patch_loss=none"]).patch_loss == "none"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("step=5", "try steps"),
        ("steps", "FIELD=VALUE"),
        ("steps=0", "steps: .* greater than 0"),
        ("model.fusion=both", "model.fusion: .*'fsa'"),
        ("model.heads=3,3,3", "multiple of its heads"),
        ("model.view=200,0,200", "model.view: .* inside the 384 px crop"),
        ("alignment_weight=1", "FIELD=VALUE"),
        ("mask_weight=1", "^mask_weight is a loss on where .* or --set augment=forge"),
    ],
)
def test_a_wrong_override_names_its_field(override, message):
    with pytest.raises(FacesiftError, match=message):
        choose_recipe("mswt", [override])


def test_the_manual_explains_every_field_and_its_overrides_work():
    docs = Path(__file__).parents[3] / "docs/reference"
    text = (docs / "training.md").read_text()
    for recipe in RECIPES.values():
        fields = recipe.as_plain()
        names = [f"model.{name}" for name in fields.pop("model") if name != "family"] + [*fields]
        assert [name for name in names if f"`{name}`" not in text] == []
    commands = re.findall(r"fit (\S+) .*--set (\S+=[\w,-]+)", (docs / "papers.md").read_text())
    assert commands
    for recipe, override in commands:
        assert choose_recipe(recipe, [override]) != RECIPES[recipe]
