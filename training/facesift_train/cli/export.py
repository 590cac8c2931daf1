"""`facesift-train export`"""

from pathlib import Path
from typing import Annotated

import typer

from facesift.cli.terminal import say


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="BUNDLE")],
    name: Annotated[str | None, typer.Option(show_default="the folder's")] = None,
    data: Annotated[
        list[Path] | None,
        typer.Option(metavar="CROPS", show_default="the run's", help="To check and measure on."),
    ] = None,
) -> None:
    """Write a bundle for `facesift screen --model`, checked against torch."""
    from facesift_train.exporting import PARITY_TOLERANCE, export_run

    bundle = export_run(run, output, name or output.resolve().name, data or [])
    say(f"Wrote {bundle.path}, which matches torch to {PARITY_TOLERANCE:g}")
    say(f"Accuracy: {bundle.card.accuracy_summary}")
    say(f"Terms: {bundle.card.terms}")
