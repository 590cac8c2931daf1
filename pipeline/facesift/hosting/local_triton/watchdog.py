"""Ends the local Triton if a model's process has died. It would otherwise wait for it for ever."""

import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil

_LOOK_S = 0.5
_LOOKS_UNTIL_LOST = 6  # the server collects at once a process that it has ended itself


def watch_this_process() -> None:
    """The watch outlasts an exec, and Ctrl-C."""
    command = [sys.executable, "-P", "-m", __name__, str(os.getpid())]
    subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)


def _watch(server: psutil.Process) -> None:
    seen_dead: Counter[psutil.Process] = Counter()
    while os.getppid() == server.pid:
        with suppress(psutil.NoSuchProcess):
            seen_dead.update(
                child for child in server.children() if child.status() == psutil.STATUS_ZOMBIE
            )
        if _LOOKS_UNTIL_LOST in seen_dead.values():
            print(
                "A model's process has died, so Triton is stopping. Check that the machine has "
                "enough memory for its models, and start it again.",
                file=sys.stderr,
                flush=True,
            )
            server.kill()
            return
        time.sleep(_LOOK_S)


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        _watch(psutil.Process(int(sys.argv[1])))
