"""Running the installed commands as a user does."""

import random
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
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


def wait_for(condition, limit_s=300):
    """The limit only ends a test that would hang, and counts no pause of the machine."""
    while not (value := condition()):
        assert limit_s > 0, "it never happened"
        time.sleep(0.1)
        limit_s -= 0.1
    return value


@contextmanager
def running(*words, **options):
    """A `facesift` command in the background, which is killed if the test leaves it running."""
    command = [BIN / "facesift", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def free_ports(count=1):
    """The first of `count` in a row, below those that the kernel hands out by itself."""
    while True:
        first = random.SystemRandom().randrange(20_000, 32_000)
        with suppress(OSError), ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False
