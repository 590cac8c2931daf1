"""Log lines on standard error, for people or as JSON."""

import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, datetime
from enum import StrEnum

from facesift.cli.terminal import LOG, printable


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
