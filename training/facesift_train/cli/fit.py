"""`facesift-train fit`"""

from pathlib import Path
from typing import Annotated

import typer

from facesift.cli.terminal import say, saying_if_stopped
from facesift.core.errors import FacesiftError


@saying_if_stopped("The same command goes on from the last checkpoint.")
def fit(
    recipe: Annotated[
        str,
        typer.Argument(help="sifter, motion, starter, mswt, cgformer, gend, or a -tiny one."),
    ],
    data: Annotated[
        list[Path], typer.Option(metavar="CROPS", help="Repeat it for several datasets.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="RUN")],
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Change the recipe.")
    ] = None,
    start_from: Annotated[
        str | None,
        typer.Option(metavar="RUN_OR_MODEL", help="Fine-tune a run, a bundle or a built-in model."),
    ] = None,
    gpus: Annotated[int | None, typer.Option(min=1, help="Train on this many GPUs.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Or on this many CPU processes.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A cluster that sees CROPS and RUN.")
    ] = None,
) -> None:
    """Train a model. The same command resumes it."""
    from facesift_train.models.families import choose_recipe
    from facesift_train.train.fit import fit_run
    from facesift_train.train.launch import Hardware

    if gpus and workers:
        raise FacesiftError("Give --gpus or --workers, not both.")
    chosen = choose_recipe(recipe, overrides or [])
    hardware = Hardware(workers=gpus or workers or 1, gpu=bool(gpus), address=ray)
    fit_run(recipe.lower(), chosen, data, output, hardware, start_from)
    say(f"Finished. `facesift-train evaluate` and `export` take {output}")
