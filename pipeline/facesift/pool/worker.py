"""What runs inside each Ray actor."""

import os
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from importlib import metadata
from typing import Any

import psutil
import ray

from facesift.errors import FacesiftError
from facesift.patience import DELAYS

TASK_MEMORY_BYTES = 3 * 2**30
CLOCK_THREAD = "clock"
# A private Ray has a home of its own, but a worker needs the user's, for ~/.aws.
USER_HOME = "FACESIFT_USER_HOME"
# Workers must read from the S3 that was listed. Credentials are each node's own affair.
_SHARED_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION")


def driver_facts() -> tuple[str, dict[str, str]]:
    """The arguments of `Worker`."""
    shared = {name: os.environ[name] for name in _SHARED_VARIABLES if name in os.environ}
    return metadata.version("facesift"), shared


class Worker:
    def __init__(self, driver_version: str, variables: dict[str, str]) -> None:
        self._driver_version = driver_version
        os.environ.update(variables)
        if USER_HOME in os.environ:
            os.environ["HOME"] = os.environ[USER_HOME]
        self._began = _own_time()

    def start(self, make_worker: Callable[[], Callable[[Any], Any]]) -> str:
        """Returns the id of its node."""
        if (version := metadata.version("facesift")) != self._driver_version:
            raise FacesiftError(
                f"A node has facesift {version} and this machine {self._driver_version}; "
                "install the same on all."
            )
        self._work = make_worker()
        if sys.platform == "linux":
            # Past this, allocation fails in this process, before the kernel picks any to kill.
            allowed = psutil.Process().memory_info().data + TASK_MEMORY_BYTES
            soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
            if soft == resource.RLIM_INFINITY or allowed < soft:
                resource.setrlimit(resource.RLIMIT_DATA, (allowed, hard))
        return str(ray.get_runtime_context().get_node_id())

    def work(self, task: Any) -> tuple[Any, Counter[str]]:
        self._began = _own_time()
        return self._work(task), DELAYS.take_retries()

    @ray.method(concurrency_group=CLOCK_THREAD)
    def seconds_used(self) -> float:
        """By the present task, leaving out its waits for services."""
        return _own_time() - self._began


def _own_time() -> float:
    return time.monotonic() - DELAYS.waited_s
