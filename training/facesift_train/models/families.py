"""Every family's recipes, by name or as a run or a card stores them, and overriding fields."""

import difflib
from collections.abc import Sequence
from operator import attrgetter
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, TypeAdapter, ValidationError

from facesift.core.errors import FacesiftError
from facesift_train.models.cgformer import recipes as cgformer
from facesift_train.models.config import ModelConfig
from facesift_train.models.gend import recipes as gend
from facesift_train.models.motion import recipes as motion
from facesift_train.models.mswt import recipes as mswt
from facesift_train.models.recipe import Recipe

RECIPES: dict[str, Recipe] = {**cgformer.RECIPES, **mswt.RECIPES, **gend.RECIPES, **motion.RECIPES}
_BY_FAMILY = {recipe.model.family: recipe for recipe in RECIPES.values()}


def parse_config(fields: Any) -> ModelConfig:
    return TypeAdapter(type(_BY_FAMILY[fields["family"]].model)).validate_python(fields)


def _parse_recipe(fields: Any) -> Recipe:
    return TypeAdapter(type(_BY_FAMILY[fields["model"]["family"]])).validate_python(fields)


StoredRecipe = Annotated[Recipe, PlainValidator(_parse_recipe), PlainSerializer(Recipe.as_plain)]


def choose_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Each override is FIELD=VALUE, such as `steps=500` or `model.fusion=fsa`."""
    if not (recipe := RECIPES.get(name.lower())):
        raise FacesiftError(f"No recipe {name!r}; choose one of {', '.join(RECIPES)}.")
    fields = recipe.as_plain()
    changed = {_override(fields, override, recipe) for override in overrides}
    if "epochs" in changed and fields["epochs"] and recipe.steps:
        fields |= dict.fromkeys({"steps", "period"} - changed)  # the recipe's were in steps
    try:
        return TypeAdapter(type(recipe)).validate_python(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        what = problem["msg"].removeprefix("Value error, ")
        raise FacesiftError(f"--set {where}: {what}." if where else f"{what}.") from error


def _override(fields: dict[str, Any], override: str, recipe: Recipe) -> str:
    path, equals, text = (part.strip() for part in override.partition("="))
    path = path.lower().replace("-", "_")
    known = [name for name in fields if name != "model"]
    known += [f"model.{name}" for name in fields["model"] if name != "family"]
    if not equals or path not in known:
        close = difflib.get_close_matches(path, known, n=3, cutoff=0.5) or known
        raise FacesiftError(f"--set takes FIELD=VALUE, not {override!r}; try {', '.join(close)}.")
    holder, name = (fields["model"], path[6:]) if path.startswith("model.") else (fields, path)
    usual = attrgetter(path)(recipe)
    if isinstance(usual, tuple):
        items = [item.strip(" '\"") for item in text.strip("[]()").split(",")]
        holder[name] = [item for item in items if item.lower() not in ("", "none")]
    elif text.lower() in ("", "null", "none") and not isinstance(usual, str):
        holder[name] = None
    else:
        holder[name] = text
    return path
