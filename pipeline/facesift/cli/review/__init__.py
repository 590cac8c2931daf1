"""The commands that read a results folder."""

from collections.abc import Callable

from facesift.cli.review import results

COMMANDS: list[Callable[..., None]] = [results.results]
