"""Joining a Ray cluster that is already running."""

import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import ray
from ray._private import ray_constants

from facesift.errors import FacesiftError, one_line

# Only as many as have work are asked for, and the autoscaler has its own limit.
_DEFAULT_WORKERS, _MOST_WORKERS = 1000, 10_000


def ray_is_running() -> bool:
    return bool(ray.is_initialized())


def choose_cluster_workers(asked: int | None) -> int:
    if asked is not None and not 1 <= asked <= _MOST_WORKERS:
        raise FacesiftError(f"--workers must be from 1 to {_MOST_WORKERS}, not {asked}.")
    return asked or _DEFAULT_WORKERS


@contextmanager
def cluster_ray(address: str) -> Iterator[None]:
    if ray.is_initialized():
        yield
        return
    _check_reachable(address)
    with quiet_driver():
        try:
            with keeping_sigterm():
                ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:
            raise FacesiftError(
                f"Cannot join the Ray cluster at {address} ({one_line(error)[:300]}); run this on "
                "one of its nodes, or submit it with `ray job submit`."
            ) from error
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def quiet_driver() -> Iterator[None]:
    with (
        # It would print pages about each dead worker to standard output; the row has the cause.
        patch("ray._private.worker.print_to_stdstream", lambda *_, **__: None),
        # Under `uv run` it would upload the working directory. It has read this already.
        patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
    ):
        yield


@contextmanager
def keeping_sigterm() -> Iterator[None]:
    """`ray.init` puts a handler of its own there."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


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
