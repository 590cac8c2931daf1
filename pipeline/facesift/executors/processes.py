"""Workers as plain processes on this machine.

They are new interpreters. `multiprocessing`, and the pools that are built on it, would either fork
a host that has threads or run its main script again.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any

from facesift.executors.protocol import (
    TASK_MEMORY_BYTES,
    Answer,
    Executor,
    LostError,
    MakeHandler,
    Method,
    Runner,
)

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_QUIET = {"ORT_DISABLE_TELEMETRY": "1"}


def local_processes(
    make_handler: MakeHandler,
    *,
    variables: Mapping[str, str] = _ONE_THREAD,
    task_memory: int | None = TASK_MEMORY_BYTES,
) -> Executor:
    return partial(_Process, Runner(make_handler, task_memory), variables)


class _Process:
    def __init__(self, runner: Runner, variables: Mapping[str, str]) -> None:
        self._runner = runner
        # A line for each, so that none waits for another's answer.
        ours, theirs = zip(Pipe(), Pipe(), Pipe(), strict=True)
        work, clock, progress = ours
        self._lines = {"start": work, "work": work, "seconds_used": clock, "progress": progress}
        # Never the working directory, which may hold uploads.
        paths = os.pathsep.join(filter(os.path.isabs, sys.path))
        with ExitStack() as stack:
            descriptors = [stack.enter_context(line).fileno() for line in theirs]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *map(str, descriptors)],
                env={**_QUIET, **os.environ, **variables, "PYTHONPATH": paths},
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the host, which saves the work first
            )

    def ask(self, method: Method, *arguments: Any) -> Answer:
        line = self._lines[method]
        with suppress(OSError):  # the answer will show that it has died
            if method == "start":
                line.send(self._runner)
            line.send((method, arguments))
        return partial(_receive, line)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


def _receive(line: Connection, wait_s: float | None) -> Any:
    try:
        if line.poll(wait_s):
            return line.recv()
    except (EOFError, OSError) as error:
        raise LostError from error
    raise TimeoutError


def _serve(runner: Runner, line: Connection) -> None:
    try:
        while True:
            method, arguments = line.recv()
            line.send(getattr(runner, method)(*arguments))
    finally:
        os._exit(1)  # the host has gone, so even a task in hand is given up


def _main(work: Connection, *others: Connection) -> None:
    runner = work.recv()
    for line in others:
        threading.Thread(target=_serve, args=(runner, line)).start()
    _serve(runner, work)


if __name__ == "__main__":
    _main(*(Connection(int(descriptor)) for descriptor in sys.argv[1:]))
