"""Running the installed commands as a user does."""

import subprocess
import sys
import time
from pathlib import Path

BIN = Path(sys.executable).parent


def run(*words, program="facesift", **options):
    command = [BIN / program, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def assert_one_line_error(finished, *phrases):
    assert finished.returncode != 0
    assert len(finished.stderr.splitlines()) == 1, finished.stderr
    for phrase in phrases:
        assert phrase in finished.stderr


def wait_for(condition, limit_s=120):
    deadline = time.monotonic() + limit_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value
