"""What the commands that write a bundle share."""

from pathlib import Path
from typing import Annotated

import typer

from facesift.cli.terminal import say
from facesift.inference.bundle import Bundle, screening_crop

Output = Annotated[Path, typer.Option("--output", "-o", metavar="BUNDLE")]
Name = Annotated[str | None, typer.Option(show_default="the folder's")]


def name_of(name: str | None, output: Path) -> str:
    return name or output.resolve().name


def show(bundle: Bundle, original: str) -> None:
    from facesift_train.export.bundles import PARITY_TOLERANCE

    say(f"Wrote {bundle.path}, which matches {original} to {PARITY_TOLERANCE:g}")
    say(f"Accuracy: {bundle.card.accuracy_summary}")
    say(f"Terms: {bundle.card.terms}")
    if bundle.card.crop != screening_crop():
        say("It was trained on another kind of crop, so screening needs --allow-other-crop.")
