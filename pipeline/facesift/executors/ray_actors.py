"""Workers as Ray actors. An autoscaler adds nodes for those that wait."""

import math
import os
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from importlib import metadata
from typing import Any

import ray
from ray.exceptions import ActorUnavailableError, RayError

from facesift.core.errors import FacesiftError
from facesift.core.records import Cause
from facesift.executors.protocol import (
    DIED,
    Answer,
    Executor,
    Failure,
    LostError,
    MakeHandler,
    Method,
    Runner,
)

_VERDICT_TIMEOUT_S = 120  # for Ray to decide whether an actor that it cannot reach is dead
# Workers must read from the S3 that was listed. Credentials are each node's own affair.
_SHARED_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION")
_NODE_LOST = Failure(
    Cause.NODE_LOST, "every node that took it was lost; check the nodes' memory and rerun"
)


def ray_actors(make_handler: MakeHandler, *, sharing_a_gpu: int = 0) -> Executor:
    options: dict[str, Any] = {
        "num_cpus": 1,
        "num_gpus": sharing_a_gpu and math.floor(1000 / sharing_a_gpu) / 1000,
        "concurrency_groups": {"clock": 1},
        "enable_task_events": False,  # Ray would keep a record of every video
    }
    actor_class: Any = ray.remote(**options)(RayRunner)
    variables = {name: os.environ[name] for name in _SHARED_VARIABLES if name in os.environ}
    stored = ray.put(make_handler)  # one copy of the weights for each node, not each actor
    version = metadata.version("facesift")
    return lambda: _Actor(actor_class.remote(stored, version, variables))


class RayRunner(Runner):
    def __init__(self, make_handler: MakeHandler, version: str, variables: dict[str, str]) -> None:
        os.environ.update(variables)
        super().__init__(partial(_if_same_version, version, make_handler))

    def node(self) -> str:
        return str(ray.get_runtime_context().get_node_id())

    @ray.method(concurrency_group="clock")
    def seconds_used(self) -> float:  # type: ignore[override]
        return super().seconds_used()

    @ray.method(concurrency_group="clock")
    def progress(self) -> float:  # type: ignore[override]
        return super().progress()


def _if_same_version(drivers: str, make_handler: MakeHandler) -> Any:
    if (version := metadata.version("facesift")) != drivers:
        raise FacesiftError(
            f"A node has facesift {version} and this machine {drivers}; install the same on all."
        )
    return make_handler()


class _Actor:
    def __init__(self, handle: Any) -> None:
        self._handle, self._is_killed = handle, False
        self._node: Future[str] = handle.node.remote().future()

    def ask(self, method: Method, *arguments: Any) -> Answer:
        return partial(self._receive, self._call(method, *arguments))

    def kill(self) -> None:
        self._is_killed = True
        ray.kill(self._handle)

    def _call(self, method: Method, *arguments: Any) -> Future[Any]:
        if self._is_killed:  # we may have left the cluster, and Ray would start one of its own
            raise LostError
        answer: Future[Any] = getattr(self._handle, method).remote(*arguments).future()
        return answer

    def _receive(self, answer: Future[Any], wait_s: float | None) -> Any:
        try:
            return answer.result(wait_s)
        except RayError as error:
            raise LostError(self._why_lost(error)) from error

    def _why_lost(self, error: BaseException | None) -> Failure:
        """Until Ray has decided, its process or its whole node may have died."""
        deadline = time.monotonic() + _VERDICT_TIMEOUT_S
        with suppress(TimeoutError):
            while isinstance(error, ActorUnavailableError):
                time.sleep(0.2)
                error = self._call("seconds_used").exception(deadline - time.monotonic())
        if error is None or isinstance(error, ActorUnavailableError):
            return _NODE_LOST  # the network was at fault, or still is
        if self._is_killed or self._node.exception():
            return DIED
        alive = {node["NodeID"] for node in ray.nodes() if node["Alive"]}
        is_lost = getattr(error, "preempted", False) or self._node.result() not in alive
        return _NODE_LOST if is_lost else DIED
