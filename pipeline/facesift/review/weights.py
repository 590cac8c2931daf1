"""Finding the weights that scored a run. No others may draw its heat maps."""

from facesift.bundle import shipped_bundles
from facesift.errors import FacesiftError
from facesift.review.runs import Run, is_bundle
from facesift.scoring.models import choose_models
from facesift.scoring.scorer import Model


def find_weights(run: Run, given: str | None, triton: str | None) -> Model | None:
    """`given` is what followed --model. Raises if what the user pointed to is another model."""
    if triton is not None:
        name = given if given and not run.model_hash.startswith(given.lower()) else run.model
    elif given and is_bundle(given):
        name = given
    else:
        shipped = {bundle.card.sha256: bundle.card.name for bundle in shipped_bundles()}
        if run.model_hash not in shipped:
            return None
        name = shipped[run.model_hash]
    (model,) = choose_models([name], triton=triton, allow_other_crop=True)
    if model.card.sha256 != run.model_hash:
        raise FacesiftError(
            f"The weights of {name!r} are now {model.card.sha256[:12]}, but {run.model_hash[:12]} "
            "scored these rows; give those, or only their hash for a report with no heat maps."
        )
    return model
