"""`facesift-train export`"""

from pathlib import Path
from typing import Annotated

import typer

from facesift.inference.bundle import DEFAULT_MODEL, load_bundle
from facesift_train.cli.bundles import Name, Output, name_of, show


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN")],
    output: Output,
    name: Name = None,
    data: Annotated[
        list[Path] | None,
        typer.Option(metavar="CROPS", show_default="the run's", help="To check and measure on."),
    ] = None,
    partner: Annotated[
        str | None,
        typer.Option(
            "--with",
            metavar="MODEL",
            show_default=f"{DEFAULT_MODEL}, for a motion run",
            help="Take the other part, appearance or motion, from this model.",
        ),
    ] = None,
) -> None:
    """Write a bundle for `facesift screen --model`, checked against torch."""
    from facesift_train.export.from_torch import export_run

    other = load_bundle(partner) if partner else None
    show(export_run(run, output, name_of(name, output), data or [], partner=other), "torch")
