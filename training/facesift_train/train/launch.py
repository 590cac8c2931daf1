"""Starting the training loop's workers: as processes here, or through one that drives a cluster."""

import logging
import math
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import distributed

from facesift.core.errors import FacesiftError
from facesift.executors.machine import usable_cpus
from facesift.executors.pool import Pool
from facesift.executors.processes import local_processes
from facesift.executors.protocol import Failure
from facesift.executors.ray_cluster import joined_cluster
from facesift_train.files import SCRATCH_PREFIX
from facesift_train.train import runs
from facesift_train.train.loop import LOADERS_PER_GPU, Worker, train, training_failed

log = logging.getLogger(__name__)

_TICK_S = 0.5
_LOCAL_VARIABLES = {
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
    work, count, variables = (
        (_drive_cluster, 1, {}) if hardware.address else (_work, hardware.workers, _LOCAL_VARIABLES)
    )
    with TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=run, ignore_cleanup_errors=True) as scratch:
        make_handler = partial(partial, work, run, hardware, scratch)
        executor = local_processes(make_handler, variables=variables, task_memory=None)
        pool = Pool[int, None](executor, count, math.inf)
        with closing(pool), (run / runs.LOG).open("a+") as lines:
            for rank in range(count):
                pool.submit(rank)
            while pool.unfinished:
                try:
                    for _, outcome in pool.poll(_TICK_S):
                        if isinstance(outcome, Failure):
                            raise training_failed(outcome.detail[:300])
                finally:
                    for line in lines.readlines():
                        log.info("%s", line.rstrip())


def _work(run: Path, hardware: Hardware, scratch: str, rank: int) -> None:
    workers, cpus = hardware.workers, max(1, usable_cpus() // hardware.workers)
    device = torch.device("cuda", rank) if hardware.gpu else torch.device("cpu")
    if hardware.gpu:
        torch.cuda.set_device(device)
    if workers > 1:
        # Torch's usual rendezvous listens on every interface, so workers meet through a file.
        store = distributed.FileStore(f"{scratch}/rendezvous", workers)  # type: ignore[attr-defined]
        backend = "nccl" if hardware.gpu else "gloo"
        distributed.init_process_group(backend, store=store, rank=rank, world_size=workers)
    # Torch's own number heeds OMP_NUM_THREADS, but not a container's quota.
    torch.set_num_threads(1 if hardware.gpu else min(cpus, torch.get_num_threads()))
    loaders = min(LOADERS_PER_GPU, cpus) * hardware.gpu
    train(run, Worker(device=device, rank=rank, workers=workers, loaders=loaders))


def _drive_cluster(run: Path, hardware: Hardware, scratch: str, _rank: int) -> None:
    with joined_cluster(str(hardware.address)):
        from facesift_train.train.ray_train import train_on_cluster

        train_on_cluster(run, scratch, hardware.workers, gpu=hardware.gpu)
