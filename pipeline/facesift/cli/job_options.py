"""The options that the commands which screen share."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import fields
from typing import Annotated, Any

import typer

from facesift.cli.logs import LogFormat
from facesift.core.settings import SAMPLING_HELP, Sampling
from facesift.inference.bundle import DEFAULT_MODEL
from facesift.jobs.options import Device, JobOptions
from facesift.sources.selection import Media

Command = Callable[..., None]
Output = Annotated[
    str,
    typer.Option(
        "--output", "-o", metavar="DEST", help="A folder or s3:// prefix for the results."
    ),
]
Logs = Annotated[LogFormat, typer.Option(case_sensitive=False, rich_help_panel="Operations")]


def _option(kind: Any, panel: str, text: str, *names: str, **details: Any) -> Any:
    return Annotated[kind, typer.Option(*names, help=text, rich_help_panel=panel, **details)]


_SCORING, _FRAMES, _WORKERS, _OPERATIONS = "Scoring", "Frames and faces", "Workers", "Operations"
_OPTIONS = {
    "model": _option(
        list[str],
        _SCORING,
        "Repeat it to use several. With --triton, NAME or NAME:VERSION.",
        metavar="NAME_OR_FOLDER",
    ),
    "allow_other_crop": _option(
        bool, _SCORING, "Accept a model trained on another crop.", "--allow-other-crop"
    ),
    "triton": _option(
        str | None, _SCORING, "Score on this Triton server; tls:// for TLS.", metavar="HOST:PORT"
    ),
    "device": _option(Device, _SCORING, "Where to score without Triton.", case_sensitive=False),
    "media": _option(
        Media, _FRAMES, "Which files of a folder or bucket to screen.", case_sensitive=False
    ),
    "frames": _option(
        int | None,
        _FRAMES,
        "Take only this many frames, spread over each video.",
        metavar="N",
        show_default="32, or one every 3 s",
    ),
    "every": _option(
        float | None, _FRAMES, "Take a frame this often, in place of --frames.", metavar="SECONDS"
    ),
    "sampling": _option(Sampling, _FRAMES, SAMPLING_HELP, case_sensitive=False),
    "min_face": _option(
        int | None,
        _FRAMES,
        "The smallest face to score.",
        metavar="PX",
        show_default="32",
    ),
    "workers": _option(
        int | None,
        _WORKERS,
        "The most to run at once.",
        metavar="N",
        show_default="what CPUs and memory allow",
    ),
    "ray": _option(
        str | None, _WORKERS, "Use this Ray cluster: auto, or HOST:PORT.", metavar="ADDRESS"
    ),
    "timeout": _option(
        float, _WORKERS, "The deadline for ten minutes of video.", metavar="SECONDS"
    ),
    "patience": _option(
        float, _WORKERS, "How long Triton, S3 or SQS may keep failing.", metavar="SECONDS"
    ),
    "requester_pays": _option(
        bool, _OPERATIONS, "Pay for reading videos from requester-pays buckets.", "--requester-pays"
    ),
    "notify": _option(
        str | None, _OPERATIONS, "Send each suspicious row to this webhook.", metavar="URL"
    ),
    "notify_above": _option(
        float | None, _OPERATIONS, "Notify by this peak, not by the verdict.", metavar="SCORE"
    ),
    "notify_cannot_tell": _option(
        bool, _OPERATIONS, "Also send the rows that it cannot judge.", "--notify-cannot-tell"
    ),
    "notify_take_over": _option(
        bool, _OPERATIONS, "Also send what was left waiting for other URLs.", "--notify-take-over"
    ),
    "public_url": _option(
        str | None, _OPERATIONS, "Where people reach the review pages, for links.", metavar="URL"
    ),
    "metrics_port": _option(
        int | None, _OPERATIONS, "Serve /metrics and /healthz here.", metavar="PORT"
    ),
    "metrics_host": _option(str, _OPERATIONS, "The address to serve them on.", metavar="HOST"),
}


def with_job_options(
    *, only: Collection[str] = _OPTIONS, without: Collection[str] = ()
) -> Callable[[Command], Command]:
    defaults = {each.name: each.default for each in fields(JobOptions)} | {"model": [DEFAULT_MODEL]}
    chosen = [name for name in _OPTIONS if name in only and name not in without]
    return with_options({name: (_OPTIONS[name], defaults[name]) for name in chosen})


def with_options(options: dict[str, tuple[Any, Any]]) -> Callable[[Command], Command]:
    """Each has its annotation and its default. Typer reads options from a command's signature, so
    they take the place of the `**` parameter there."""
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in options.items()
    ]

    def add_to(command: Command) -> Command:
        signature = inspect.signature(command)
        own = list(signature.parameters.values())[:-1]
        command.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
        command.__annotations__ |= {each.name: each.annotation for each in shared}
        return command

    return add_to
