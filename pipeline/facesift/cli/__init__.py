"""The `facesift` command. Each subcommand imports what is slow to load only when it runs."""

from importlib import metadata
from typing import Annotated, Any

import typer

from facesift.cli import (
    access,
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
    similar,
    upkeep,
)
from facesift.cli.terminal import new_app, run

# By task, each with its example.
_COMMANDS: dict[str, list[tuple[Any, str]]] = {
    "Screen": [
        (check.check, "upload.mp4 --report upload.html"),
        (screen.screen, "s3://BUCKET/videos/ --output results"),
        (screen.watch, "QUEUE_URL --output s3://BUCKET/results"),
        (serve.serve, "--output results --keep-uploads"),
    ],
    "Read the results": [
        (results.results, "results --verdict suspicious --format csv"),
        (report.report, "results --output review.html"),
        (similar.similar, "results upload.mp4"),
    ],
    "Fit it to your videos": [
        (calibrate.calibrate, "results --labels labels.csv --fpr 0.01"),
        (compare.compare, "results sifter mine --labels labels.csv"),
        (learn.learn, "results --labels labels.csv --output mine"),
        (learn.rerank, "results --model mine"),
    ],
    "Look after an output": [
        (access.audit, "results"),
        (forget.forget, "results --older-than 90d --dry-run"),
        (upkeep.compact, "results"),
        (upkeep.repair, "results"),
    ],
    "Host the models": [
        (models.models, ""),
        (hosting.repository, "sifter --output repository"),
        (hosting.triton, "repository"),
        (hosting.fp16, "sifter --sample videos --output sifter-fp16"),
        (hosting.tensorrt, "sifter --sample videos --output repository"),
    ],
}

app = new_app()
for task, commands in _COMMANDS.items():
    for command, words in commands:
        example = f"Example: facesift {command.__name__} {words}"
        app.command(rich_help_panel=task, epilog=example)(command)
app.add_typer(
    access.keys,
    name="keys",
    help="Add, list and revoke the keys of an output's servers.",
    epilog="Example: facesift keys add results uploader --role submit",
    rich_help_panel="Look after an output",
)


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
    """Screen videos for forged faces. Start with `facesift check FILE`."""


def main() -> None:
    run(app, "facesift")
