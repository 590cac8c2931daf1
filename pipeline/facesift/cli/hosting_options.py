"""Options that the commands for Triton share."""

from typing import Annotated

import typer

DEFAULT_TOLERANCE = 0.05

ModelArgument = Annotated[str, typer.Argument(help="A built-in name, or a bundle's folder.")]
Repository = Annotated[
    str, typer.Option("--output", "-o", metavar="DIR", help="The Triton model repository.")
]
Name = Annotated[str | None, typer.Option(help="Serve it under this name.")]
Sample = Annotated[
    list[str],
    typer.Option(metavar="VIDEOS", help="A video or folder, on whose faces scores are compared."),
]
Tolerance = Annotated[float, typer.Option(min=0, help="The most that a face's score may move.")]
