"""A report's run, and the weights that scored it. No others may draw its heat maps."""

from facesift.core.errors import FacesiftError
from facesift.inference.bundle import shipped_bundles
from facesift.inference.choice import choose_models
from facesift.inference.scorer import Model
from facesift.results.runs import Run, is_bundle, select_runs


def run_and_weights(
    runs: list[Run], given: str | None, settings: str | None, triton: str | None
) -> tuple[Run, Model | None]:
    """`given` is what followed --model. Raises if what the user pointed to is another model."""
    if triton is not None and given and ":" in given:  # NAME:VERSION, which only Triton knows
        model = _load(given, triton)
        return select_runs(runs, model.card.sha256, settings)[0], model
    run = select_runs(runs, given, settings)[0]
    if given and is_bundle(given):
        name = given
    elif triton is not None:
        name = run.model
    else:
        shipped = {bundle.card.sha256: bundle.card.name for bundle in shipped_bundles()}
        if run.model_hash not in shipped:
            return run, None
        name = shipped[run.model_hash]
    model = _load(name, triton)
    if model.card.sha256 != run.model_hash:
        remedy = "that bundle" if triton is None else "their NAME:VERSION"
        raise FacesiftError(
            f"The weights of {name!r} are now {model.card.sha256[:12]}, but {run.model_hash[:12]} "
            f"scored these rows; give {remedy} as --model, or only their hash for no heat maps."
        )
    return run, model


def _load(name: str, triton: str | None) -> Model:
    return choose_models([name], triton=triton, allow_other_crop=True)[0]
