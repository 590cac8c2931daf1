"""A private Ray instance for one job: on loopback, silent towards the outside, gone afterwards."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from unittest.mock import DEFAULT, patch

import psutil
import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from facesift.errors import FacesiftError, one_line
from facesift.pool.cluster import keeping_sigterm, quiet_driver
from facesift.pool.worker import USER_HOME

_OBJECT_STORE_BYTES = 100 * 2**20  # only small results pass through it
# Ray puts Unix sockets some 70 characters deep in its folder, and their paths end at about 104.
_LONGEST_TEMP_PATH = 16


@contextmanager
def local_ray(cpus: int, gpus: int = 0) -> Iterator[None]:
    """If the calling program has already started Ray, that instance is used and left running."""
    if ray.is_initialized():
        yield
        return
    usual = tempfile.gettempdir()
    parent = usual if len(usual) <= _LONGEST_TEMP_PATH else "/tmp"
    with (
        tempfile.TemporaryDirectory(prefix="fs-", dir=parent, ignore_cleanup_errors=True) as home,
        quiet_driver(),
        # Ray reads this as it is imported, which may have been long before.
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        try:
            _start(Path(home), cpus, gpus)
            yield
        finally:
            _stop(home)


def _start(home: Path, cpus: int, gpus: int) -> None:
    # Without this file in its home, Ray asks cloud metadata addresses where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    # Workers import from the directory that Ray starts in, and the user's may hold uploads.
    with (
        patch.dict(os.environ, private_environment(home)),
        chdir(home),
        keeping_sigterm(),
        _without_side_services(),
    ):
        AuthenticationTokenLoader.instance().reset_cache()
        try:
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=gpus,
                # Stated, so that Ray does not ask a cloud's metadata service about them.
                resources={"TPU": 0},
                object_store_memory=_OBJECT_STORE_BYTES,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _node_ip_address="127.0.0.1",
                _temp_dir=str(home),
            )
        except Exception as error:
            cause = one_line(error)
            raise FacesiftError(
                f"Ray did not start ({cause}); check for free memory and space in {home.parent}."
            ) from error


@contextmanager
def _without_side_services() -> Iterator[None]:
    """One job has no use for them, `ray.init` has no option for them, and they double its time."""
    starters = ("start_api_server", "start_monitor", "start_log_monitor")
    with (
        patch.multiple(Node, create=True, **dict.fromkeys(starters, DEFAULT)),
        # The agents then run as they do where the dashboard's libraries are not installed.
        patch("ray._private.utils.get_dashboard_dependency_error", ImportError, create=True),
    ):
        yield


def private_environment(home: Path) -> Mapping[str, str]:
    return {
        "HOME": str(home),
        USER_HOME: os.path.expanduser("~"),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # At its default of 15, any other busy program starves the workers into timeouts.
        "RAY_worker_niceness": "0",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def _stop(home: str) -> None:
    """Ray returns before its workers have gone, and one that is stuck in a decoder never goes."""
    started: list[psutil.Process] = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(home in word for word in child.cmdline()):
                started += [child, *child.children(recursive=True)]
    ray.shutdown()
    AuthenticationTokenLoader.instance().reset_cache()
    for process in started:
        with suppress(psutil.Error):
            process.kill()
