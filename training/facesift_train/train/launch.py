"""Starting the training loop's workers: as processes here, or on a Ray cluster."""

import logging
import math
import os
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import distributed

from facesift.core.errors import FacesiftError
from facesift.core.interrupts import deferred_interrupts
from facesift.executors.machine import usable_cpus
from facesift.executors.pool import Pool
from facesift.executors.processes import local_processes
from facesift.executors.protocol import Failure
from facesift.executors.ray_cluster import joined_cluster
from facesift_train.train import runs
from facesift_train.train.loop import LOADERS_PER_GPU, Training, Worker, training_failed

log = logging.getLogger(__name__)

_TICK_S = 0.5
_LOCAL_ENVIRONMENT = {
    # glibc would otherwise hand every activation back to the kernel and fault it in again.
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "MALLOC_MMAP_THRESHOLD_": str(2**31),
    # Threads that spin while they wait run several times slower on a machine that is also busy.
    "OMP_WAIT_POLICY": "PASSIVE",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}


@dataclass(frozen=True, kw_only=True)
class Hardware:
    workers: int = 1
    gpu: bool = False  # one for each worker
    address: str | None = None  # of a Ray cluster; otherwise this machine

    def __post_init__(self) -> None:
        if self.gpu and not self.address and torch.cuda.device_count() < self.workers:
            raise FacesiftError(
                f"--gpus {self.workers} was asked for, but torch sees {torch.cuda.device_count()} "
                "here; lower it, or name a cluster with --ray."
            )


def launch(run: Path, hardware: Hardware) -> None:
    """Returns when training is finished. The workers' log is shown as it grows."""
    (run / runs.LOG).touch()
    start = _on_cluster if hardware.address else _here
    with (
        deferred_interrupts() as interrupts,
        (run / runs.LOG).open() as lines,
        ExitStack() as stack,
    ):
        lines.seek(0, os.SEEK_END)
        wait_for_the_end, finished = start(run, hardware, stack), False
        try:
            while not finished and not interrupts:
                try:
                    finished = wait_for_the_end()
                finally:
                    for line in lines.readlines():
                        log.info("%s", line.rstrip())
        except FacesiftError as error:
            # A loader process puts its traceback in front of the message.
            raise FacesiftError(str(error).split("FacesiftError: ")[-1].strip()) from error


def _here(run: Path, hardware: Hardware, stack: ExitStack) -> Callable[[], bool]:
    # Torch's usual rendezvous listens on every interface, so here workers meet through a file.
    meeting = stack.enter_context(tempfile.TemporaryDirectory(prefix=".meeting-", dir=run))
    make_handler = partial(partial, _work, run, hardware, f"file://{meeting}/rendezvous")
    executor = local_processes(make_handler, variables=_LOCAL_ENVIRONMENT, task_memory=None)
    pool = stack.enter_context(closing(Pool[int, None](executor, hardware.workers, math.inf)))
    for rank in range(hardware.workers):
        pool.submit(rank)

    def wait_a_little() -> bool:
        for _, outcome in pool.poll(_TICK_S):
            if isinstance(outcome, Failure):
                raise training_failed(outcome.detail)
        return not pool.unfinished

    return wait_a_little


def _work(run: Path, hardware: Hardware, meeting: str, rank: int) -> None:
    workers, cpus = hardware.workers, max(1, usable_cpus() // hardware.workers)
    device = torch.device("cuda", rank) if hardware.gpu else torch.device("cpu")
    if hardware.gpu:
        torch.cuda.set_device(device)
    if workers > 1:
        backend = "nccl" if hardware.gpu else "gloo"
        distributed.init_process_group(backend, meeting, rank=rank, world_size=workers)
    torch.set_num_threads(1 if hardware.gpu else cpus)
    loaders = min(LOADERS_PER_GPU, cpus) * hardware.gpu
    Training(run, Worker(device=device, rank=rank, workers=workers, loaders=loaders)).run()


def _on_cluster(run: Path, hardware: Hardware, stack: ExitStack) -> Callable[[], bool]:
    stack.enter_context(joined_cluster(hardware.address or "auto"))
    from facesift_train.train.ray_train import train_on_cluster

    outcome: Future[bool] = Future()

    def train() -> None:
        try:
            train_on_cluster(run, hardware.workers, gpu=hardware.gpu)
            outcome.set_result(True)
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=train, daemon=True).start()  # so that Ctrl-C need not wait for it
    return lambda: bool(wait([outcome], _TICK_S).done) and outcome.result()
