"""A progress bar on a terminal, and plain log lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from facesift.cli.terminal import LOG
from facesift.jobs.summary import Summary

_LOG_EVERY_S = 5


@contextmanager
def progress_display(*, as_bar: bool) -> Iterator[Callable[[Summary], None]]:
    if not as_bar:
        yield _LogLines()
        return
    columns = "Screening", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        # Videos that were already done are left out, or they would spoil the time estimate.
        yield lambda now: bar.update(task, completed=now.screened, total=now.found - now.skipped)


class _LogLines:
    def __init__(self) -> None:
        self._due = time.monotonic() + _LOG_EVERY_S

    def __call__(self, summary: Summary) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _LOG_EVERY_S
            log_counts("progress", summary)


def log_counts(message: str, summary: Summary) -> None:
    counts = {name: getattr(summary, name) for name in ("found", "screened", "skipped")}
    LOG.info(message, extra={"fields": counts})
