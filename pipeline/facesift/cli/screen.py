"""`facesift screen`"""

import shlex
import sys
from typing import Annotated

import typer

from facesift.bundle import DEFAULT_MODEL
from facesift.cli.progress import progress_display
from facesift.cli.terminal import say
from facesift.config import (
    DEFAULT_FRAMES,
    DEFAULT_SAMPLING,
    DEFAULT_TIMEOUT_S,
    SAMPLING_HELP,
    Sampling,
)
from facesift.errors import FacesiftError
from facesift.records import Status
from facesift.sources.folders import describe_passed_over
from facesift.summary import ModelSummary, Summary

_UNLISTED_SHOWN = 10


def screen(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Video files, and folders to walk.")
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DEST", help="The folder for the results.")
    ],
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME_OR_FOLDER", show_default=DEFAULT_MODEL, help="Repeat it to use several."
        ),
    ] = None,
    frames: Annotated[
        int, typer.Option(metavar="N", help="Frames to take, spread over each video.")
    ] = DEFAULT_FRAMES,
    every: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Take a frame this often, in place of --frames."),
    ] = None,
    sampling: Annotated[
        Sampling, typer.Option(case_sensitive=False, help=SAMPLING_HELP)
    ] = DEFAULT_SAMPLING,
    workers: Annotated[
        int | None, typer.Option(metavar="N", show_default="what CPUs and memory allow")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The deadline for one video.")
    ] = DEFAULT_TIMEOUT_S,
    min_face: Annotated[
        int | None,
        typer.Option(
            metavar="PX",
            show_default="32, or 1/18 of the short side if larger",
            help="The smallest face to score.",
        ),
    ] = None,
    allow_other_crop: Annotated[
        bool, typer.Option("--allow-other-crop", help="Accept a model trained on another crop.")
    ] = False,
) -> None:
    """Score videos and write the results as Parquet. A rerun does only what is new or changed."""
    from facesift import job

    try:
        with progress_display() as on_progress:
            summary = job.screen(
                inputs,
                output,
                model=model or DEFAULT_MODEL,
                frames=frames,
                every=every,
                sampling=sampling,
                min_face=min_face,
                workers=workers,
                timeout=timeout,
                allow_other_crop=allow_other_crop,
                on_progress=on_progress,
            )
    except (KeyboardInterrupt, SystemExit):
        print("Stopped. Finished videos are saved; the same command goes on.", file=sys.stderr)
        raise
    _show(summary, output)
    if not summary.complete:
        raise FacesiftError("Some inputs could not be reached; restore access to them and rerun.")


def _show(summary: Summary, output: str) -> None:
    say(
        f"Videos: {summary.found:,} ({summary.screened:,} screened now, {summary.skipped:,} "
        f"already done); {describe_passed_over(summary.passed_over)}"
    )
    if summary.unlisted:
        say(f"Folders that could not be read: {len(summary.unlisted):,}")
        for folder, cause in list(summary.unlisted.items())[:_UNLISTED_SHOWN]:
            say(f"  {folder} ({cause})")
    for model in summary.models:
        _show_model(model)
    say()
    say("A score ranks videos for review and proves nothing. An unscored video was not checked.")
    say(f"Every row, with causes: facesift results {shlex.quote(output)}")


def _show_model(model: ModelSummary) -> None:
    counts = [f"{model.counts[status]:,} {status}" for status in Status if model.counts[status]]
    partial = f" ({model.partial:,} partial)" if model.partial else ""
    say()
    say(f"Model {model.card.name}: {', '.join(counts) or 'no videos'}{partial}")
    if model.top:
        say()
        say("  rank  score  video")
        for rank, video in enumerate(model.top, 1):
            say(f"  {rank:4}  {video.score:5.3f}  {video.uri}{'  (partial)' * video.partial}")
        say()
    say(f"Accuracy: {model.card.accuracy_summary}")
    if model.card.limits:
        say(f"Limits: {model.card.limits}")
