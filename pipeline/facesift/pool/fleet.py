"""Keeping as many actors as there is work for. An autoscaler adds nodes for those that wait."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError

from facesift.errors import FacesiftError, one_line
from facesift.patience import OutOfPatienceError
from facesift.pool.worker import CLOCK_THREAD, Worker, driver_facts

_START_ROUNDS = 3
_START_TIMEOUT_S = 900  # with no worker at all; a new node may take this long
_SPARE_S = 120  # before actors that are not needed give their CPUs back
_TASKS_PER_ACTOR = 5000  # so that a small leak in a decoder never adds up
_CONGESTION_S = 60  # with no growth after a service has pushed back


@dataclass(eq=False)
class Actor:
    handle: Any
    node: str
    tasks_done: int = 0

    @property
    def node_is_alive(self) -> bool:
        return any(each["NodeID"] == self.node and each["Alive"] for each in ray.nodes())


class Fleet:
    def __init__(self, make_worker: Callable[[], Any], gpu_share: float) -> None:
        self._make_worker = make_worker
        self._shared_maker: Any = None  # one copy of the weights for each node, not each actor
        options: dict[str, Any] = {
            "num_cpus": 1,
            "num_gpus": gpu_share,
            "concurrency_groups": {CLOCK_THREAD: 1},
            "enable_task_events": False,  # Ray would keep a record of every video
        }
        self._actor_class: Any = ray.remote(**options)(Worker)
        self.starting: dict[Any, tuple[Any, int]] = {}  # each with the failed rounds before it
        self.idle: list[Actor] = []
        self._busy: set[Actor] = set()
        self._failed_rounds = 0
        self._had_actors_at = self._needed_all_at = time.monotonic()
        self._congested_at = -math.inf

    @property
    def ready(self) -> int:
        return len(self.idle) + len(self._busy)

    def take(self) -> Actor:
        self._busy.add(actor := self.idle.pop())
        return actor

    def give_back(self, actor: Actor) -> None:
        actor.tasks_done += 1
        if actor.tasks_done == _TASKS_PER_ACTOR:
            self.discard(actor)
        else:
            self._busy.remove(actor)
            self.idle.append(actor)

    def discard(self, actor: Actor) -> None:
        self._busy.remove(actor)
        ray.kill(actor.handle)

    def discard_idle(self) -> None:
        while self.idle:
            ray.kill(self.idle.pop().handle)

    def pause_growth(self) -> None:
        self._congested_at = time.monotonic()

    def resize(self, needed: int) -> None:
        now, missing = time.monotonic(), needed - self.ready - len(self.starting)
        if not self.ready or now - self._congested_at > _CONGESTION_S:
            for _ in range(missing):
                self._start_one()
        if missing >= 0:
            self._needed_all_at = now
        elif now - self._needed_all_at > _SPARE_S:
            ray.kill(self.starting.popitem()[1][0] if self.starting else self.idle.pop(0).handle)
        if self.ready or not needed:
            self._had_actors_at = now
        elif now - self._had_actors_at > _START_TIMEOUT_S:
            raise FacesiftError(
                f"Ray gave no worker in {_START_TIMEOUT_S} s; check that it has a free CPU (and "
                "a GPU, with --device cuda) or can add one."
            )

    def admit(self, reference: Any) -> None:
        """For one of `starting` that has answered."""
        handle, failed_before = self.starting.pop(reference)
        try:
            self.idle.append(Actor(handle, ray.get(reference)))
            self._failed_rounds = 0
        except RayError as error:
            ray.kill(handle)
            cause = getattr(error, "cause", None) or error
            if isinstance(cause, OutOfPatienceError) and self._busy:
                self.pause_growth()  # those that are busy will show whether the service is down
            elif isinstance(cause, FacesiftError):
                raise cause from None
            # Counted in rounds, since one lost node fails all that were starting on it.
            self._failed_rounds = max(self._failed_rounds, failed_before + 1)
            if self._failed_rounds >= _START_ROUNDS and not self.ready:
                raise FacesiftError(
                    f"Workers do not start ({one_line(cause)[-200:]}); free some memory or lower "
                    "--workers, and check that every node has facesift."
                ) from error

    def close(self) -> None:
        starting = [handle for handle, _ in self.starting.values()]
        for handle in [*starting, *(actor.handle for actor in (*self.idle, *self._busy))]:
            ray.kill(handle)

    def _start_one(self) -> None:
        self._shared_maker = self._shared_maker or ray.put(self._make_worker)
        handle = self._actor_class.remote(*driver_facts())
        self.starting[handle.start.remote(self._shared_maker)] = handle, self._failed_rounds
