"""`facesift-train ensemble`"""

from typing import Annotated

import typer

from facesift.cli.terminal import say
from facesift.inference.bundle import load_bundle
from facesift_train.cli.bundles import Name, Output, name_of, show


def ensemble(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Names or folders.")],
    output: Output,
    weight: Annotated[
        list[float] | None, typer.Option(show_default="equal", help="One for each model, in order.")
    ] = None,
    name: Name = None,
) -> None:
    """Join several bundles into one, whose score is the mean of theirs."""
    from facesift_train.export.ensemble import make_ensemble

    members = [load_bundle(model) for model in models]
    bundle = make_ensemble(members, weight or [], output, name_of(name, output))
    say(bundle.card.description)
    show(bundle, "its members")
