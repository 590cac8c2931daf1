"""The `facesift` command. Each subcommand imports what is slow to load only when it runs."""

from importlib import metadata
from typing import Annotated

import typer

from facesift.cli import (
    calibrate,
    check,
    compare,
    forget,
    hosting,
    learn,
    models,
    report,
    results,
    screen,
    serve,
    upkeep,
)
from facesift.cli.terminal import new_app, run

app = new_app()
for command in (
    check.check,
    screen.screen,
    screen.watch,
    serve.serve,
    results.results,
    report.report,
    calibrate.calibrate,
    compare.compare,
    learn.learn,
    learn.rerank,
    upkeep.compact,
    upkeep.repair,
    forget.forget,
    models.models,
    hosting.repository,
    hosting.triton,
    hosting.fp16,
    hosting.tensorrt,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"facesift {metadata.version('facesift')}")
        raise typer.Exit


@app.callback()
def _facesift(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Rank videos by how likely a face in them is forged."""


def main() -> None:
    run(app, "facesift")
