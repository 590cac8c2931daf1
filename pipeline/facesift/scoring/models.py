"""From what the user typed after --model to weights that are fit to screen with."""

import os
from collections.abc import Sequence

from facesift.bundle import check_fit_to_screen, load_bundle
from facesift.errors import FacesiftError
from facesift.scoring.in_process import LocalModel
from facesift.scoring.scorer import Model


def choose_models(
    names: Sequence[str | os.PathLike[str]],
    *,
    triton: str | None = None,
    allow_other_crop: bool = False,
) -> list[Model]:
    """The same weights under two names count once."""
    if not names:
        raise FacesiftError("No model was given; leave the option out to use the default.")
    models: list[Model] = [LocalModel(load_bundle(name)) for name in names]
    for model in models:
        check_fit_to_screen(model.card, allow_other_crop=allow_other_crop)
    return list({model.card.sha256: model for model in models}.values())
