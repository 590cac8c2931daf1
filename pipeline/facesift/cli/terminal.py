"""What every command shares: one-line errors, exit codes, and text that is safe to print."""

import getpass
import io
import logging
import signal
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup, TyperOption

from facesift.core.errors import FacesiftError
from facesift.executors.machine import check_process_limits

# Until a command chooses a format, Python prints its errors as they are.
LOG = logging.getLogger("facesift")

CAVEAT = "A verdict says where to look, and proves nothing. Only faces are checked, not sound."

# Control characters, line breaks, surrogates and those that reverse the direction of text.
_UNSAFE_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class _RefusingRepeats(TyperGroup):
    """Typer would keep an option's last value, and drop the others without a word."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, words = super().resolve_command(ctx, args)
        if command:
            parser = command.make_parser(typer.Context(command, ctx, resilient_parsing=True))
            *_, given = parser.parse_args(list(words))
            for option, count in Counter(given).items():
                if count > 1 and isinstance(option, TyperOption) and _has_one_value(option):
                    ctx.fail(f"{option.opts[0]} is given {count} times; give it once.")
        return name, command, words


def _has_one_value(option: TyperOption) -> bool:
    return bool(option.secondary_opts) if option.is_flag else not option.multiple


def new_app() -> typer.Typer:
    return typer.Typer(
        cls=_RefusingRepeats,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def run(app: typer.Typer, name: str) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        check_process_limits()
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name=name, standalone_mode=False))
    except FacesiftError as error:
        _fail(name, str(error), 1)
    except typer.TyperException as error:
        _fail(name, f"{error.format_message()} See `{name} --help`.", 2)


@contextmanager
def saying_if_stopped(how_to_go_on: str) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        LOG.error("Stopped. %s", how_to_go_on)
        raise


def printable(text: str) -> str:
    """A file's name must not be able to move the cursor or forge a line of output."""
    if text.isprintable():
        return text
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in _UNSAFE_CATEGORIES else letter
        for letter in text
    )


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""


def say(line: str = "") -> None:
    print(printable(line))


def _fail(name: str, message: str, code: int) -> NoReturn:
    LOG.error("%s: %s", name, printable(message))
    sys.exit(code)
