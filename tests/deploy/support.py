"""What the checks of deploy/ share."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import typer

from facesift.cli import app

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
# Everything that a shell, YAML, Helm or Kubernetes could take for more than text.
AWKWARD = 'it\'s "a" $HOME $(HOME) $$ `id` {{ .Release.Name }} a\\b; *.mp4 #1: 100% + видео'


def tool(name):
    path = shutil.which(name)
    if path is None:
        pytest.skip(f"{name} is not on PATH; `make test` installs it")
    return Path(path)


def call(name, *words, env=None, check=True, **options):
    """The tool sees none of the caller's settings or credentials."""
    finished = subprocess.run(
        [tool(name), *map(str, words)],
        env={"PATH": os.environ["PATH"], **(env or {})},
        capture_output=True,
        text=True,
        check=False,
        **options,
    )
    assert finished.returncode == 0 or not check, finished.stdout + finished.stderr
    return finished


def parsed(words):
    """The subcommand and its parameters, as the real command line reads them."""
    assert words[0] == "facesift"
    group = typer.main.get_command(app)
    name, command, rest = group.resolve_command(typer.Context(group), list(words[1:]))
    return name, command.make_context(name, list(rest)).params
