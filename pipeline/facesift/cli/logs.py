"""What a job says on standard error: log lines, for people or as JSON, and its progress."""

import json
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, datetime
from enum import StrEnum

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskProgressColumn,
    TimeRemainingColumn,
)

from facesift.cli.terminal import LOG, printable
from facesift.jobs.summary import Summary

_LOG_EVERY_S = 5


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def start_logs(form: LogFormat, *, each_video: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if form is LogFormat.JSON else _Text())
    LOG.handlers, LOG.propagate = [handler], False
    LOG.setLevel(logging.INFO)
    LOG.getChild("videos").disabled = not each_video


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        if record.levelno >= logging.ERROR:
            return printable(record.getMessage())
        fields = getattr(record, "fields", {})
        values = ", ".join(f"{name} {value}" for name, value in fields.items() if value is not None)
        words = ": ".join(filter(None, [record.getMessage(), values]))
        return printable(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {words}")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(
            {
                "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
                "level": record.levelname.lower(),
                "message": record.getMessage(),
                **getattr(record, "fields", {}),
            }
        )


@contextmanager
def without_rays_output() -> Iterator[None]:
    """It prints pages about each dead worker to standard output. The row has the cause."""
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        yield


@contextmanager
def progress_display(*, as_bar: bool) -> Iterator[Callable[[Summary], None]]:
    if not as_bar:
        yield _LogLines()
        return
    columns = (
        "Screening",
        BarColumn(),
        MofNCompleteColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)

        def show(now: Summary) -> None:
            """Videos that were already done are left out, or they would spoil the estimate."""
            done = now.screened + sum(now.long_videos.values())
            bar.update(task, completed=done, total=now.found - now.skipped)

        yield show


class _LogLines:
    def __init__(self) -> None:
        self._due = time.monotonic() + _LOG_EVERY_S

    def __call__(self, summary: Summary) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _LOG_EVERY_S
            log_counts("progress", summary)
            for uri, share in summary.long_videos.items():
                LOG.info("long video", extra={"fields": {"uri": uri, "done": f"{share:.0%}"}})


def log_counts(message: str, summary: Summary) -> None:
    counts = {name: getattr(summary, name) for name in ("found", "screened", "skipped")}
    LOG.info(message, extra={"fields": counts})
