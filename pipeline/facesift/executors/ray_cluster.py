"""Joining a Ray cluster that is already running. Ray is imported only then."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from facesift.core.environment import temporary_environment
from facesift.core.errors import FacesiftError, one_line

# Only as many as have work are asked for, and the autoscaler has its own limit.
_DEFAULT_WORKERS, _MOST_WORKERS = 1000, 10_000

# A process has one connection to Ray, which the jobs of all its threads share.
_joining = threading.Lock()
_jobs_joined = 0


def host_drives_ray() -> bool:
    """A task or an actor does not: it would wait for the very CPU that it holds."""
    is_connected = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    return is_connected and not _jobs_joined and "RAY_RAYLET_PID" not in os.environ


def choose_cluster_workers(asked: int | None) -> int:
    if asked is not None and not 1 <= asked <= _MOST_WORKERS:
        raise FacesiftError(f"--workers must be from 1 to {_MOST_WORKERS}, not {asked}.")
    return asked or _DEFAULT_WORKERS


@contextmanager
def joined_cluster(address: str) -> Iterator[None]:
    """If the calling program has already started Ray, that is used and left running."""
    global _jobs_joined
    # Under `uv run`, Ray would upload the working directory.
    with _joining, temporary_environment(RAY_ENABLE_UV_RUN_RUNTIME_ENV="0"):
        import ray

        is_ours = bool(_jobs_joined) or not ray.is_initialized()
        if not ray.is_initialized():
            _join(address)
        _jobs_joined += is_ours
    try:
        yield
    finally:
        with _joining:
            _jobs_joined -= is_ours
            if is_ours and not _jobs_joined:
                ray.shutdown()


def _join(address: str) -> None:
    import ray

    _check_reachable(address)
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        raise FacesiftError(
            f"Cannot join the Ray cluster at {address} ({one_line(error)[:300]}); run this on "
            "one of its nodes, or submit it with `ray job submit`."
        ) from error
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)  # Ray puts its own there


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "://" in address or not port.isdecimal():
        raise FacesiftError(
            "--ray takes auto or the head's HOST:PORT (usually 6379), on one of the cluster's "
            "nodes; from elsewhere, submit this command with `ray job submit`."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, OverflowError) as error:
        raise FacesiftError(
            f"No Ray cluster answers at {address} ({error}); check --ray."
        ) from error
