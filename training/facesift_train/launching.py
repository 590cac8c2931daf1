"""Running the training loop on Ray Train: the one place in training that knows of Ray."""

import logging
import os
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
import ray.train
import torch
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from torch import distributed

from facesift.errors import FacesiftError, one_line
from facesift.interrupts import deferred_interrupts
from facesift.machine import usable_cpus
from facesift.pool.local import local_ray
from facesift_train import runs
from facesift_train.loop import Seat, Training

log = logging.getLogger(__name__)

_LOADERS_PER_GPU = 6
_RESTARTS_ON_A_CLUSTER = 3
_LOCAL_ENVIRONMENT = {
    # glibc would otherwise hand every activation back to the kernel and fault it in again.
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "MALLOC_MMAP_THRESHOLD_": str(2**31),
    # Threads that spin while they wait run several times slower on a machine that is also busy.
    "OMP_WAIT_POLICY": "PASSIVE",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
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


class _NoStoreBackend(Backend):
    share_cuda_visible_devices = True


class _OneMachine(TorchConfig):
    """Torch's usual rendezvous listens on every interface, so here workers meet through a file."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _NoStoreBackend


def launch(run: Path, hardware: Hardware) -> None:
    """Returns when training is finished. The workers' log is shown as it grows."""
    (run / runs.LOG).touch()
    with (
        deferred_interrupts() as interrupts,
        _cluster(hardware),
        tempfile.TemporaryDirectory(prefix=".ray-", dir=run, ignore_cleanup_errors=True) as scratch,
        (run / runs.LOG).open() as lines,
    ):
        lines.seek(0, os.SEEK_END)
        outcome = _in_background(_trainer(run, hardware, scratch))
        finished = False
        while not finished and not interrupts:
            finished = bool(wait([outcome], timeout=0.5).done)
            for line in lines.readlines():
                log.info("%s", line.rstrip())
        if finished and (error := outcome.exception()):
            raise _explained(error) from error


@contextmanager
def _cluster(hardware: Hardware) -> Iterator[None]:
    if hardware.address:
        try:
            context = ray.init(hardware.address, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise FacesiftError(f"No Ray cluster at {hardware.address}; check --ray.") from error
        with context:
            there = ray.cluster_resources().get("GPU" if hardware.gpu else "CPU", 0)
            if there < hardware.workers:
                log.info("the cluster has room for %d workers; waiting for it to grow", there)
            yield
    else:
        cpus, gpus = max(usable_cpus(), hardware.workers), hardware.workers * hardware.gpu
        with patch.dict(os.environ, _LOCAL_ENVIRONMENT), local_ray(cpus, gpus):
            yield


def _trainer(run: Path, hardware: Hardware, scratch: str) -> TorchTrainer:
    if hardware.address:
        cpus = _LOADERS_PER_GPU if hardware.gpu else 1
    else:
        cpus = max(1, usable_cpus() // hardware.workers)
    meeting = None if hardware.address else os.path.join(scratch, "rendezvous")
    return TorchTrainer(
        _work,
        train_loop_config={"run": run, "cpus": cpus, "meeting": meeting},
        torch_config=TorchConfig() if hardware.address else _OneMachine(),
        scaling_config=ray.train.ScalingConfig(
            num_workers=hardware.workers,
            use_gpu=hardware.gpu,
            resources_per_worker={"CPU": 1, "GPU": int(hardware.gpu)},
        ),
        run_config=ray.train.RunConfig(
            name="state",
            storage_path=scratch,
            failure_config=ray.train.FailureConfig(
                max_failures=_RESTARTS_ON_A_CLUSTER if hardware.address else 0
            ),
        ),
    )


def _work(config: dict[str, Any]) -> None:
    context, device = ray.train.get_context(), get_device()
    rank, workers = context.get_world_rank(), context.get_world_size()
    on_gpu = device.type == "cuda"
    if config["meeting"] and workers > 1:
        backend, place = "nccl" if on_gpu else "gloo", f"file://{config['meeting']}"
        distributed.init_process_group(backend, place, rank=rank, world_size=workers)
    torch.set_num_threads(1 if on_gpu else config["cpus"])
    loaders = min(_LOADERS_PER_GPU, config["cpus"]) if on_gpu else 0
    Training(config["run"], Seat(device=device, rank=rank, workers=workers, loaders=loaders)).run()


def _in_background(trainer: TorchTrainer) -> Future[object]:
    """On a daemon thread, so that Ctrl-C need not wait for it."""
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def _explained(error: BaseException) -> FacesiftError:
    causes = list(getattr(error, "worker_failures", {}).values()) or [error]
    for cause in causes:
        if isinstance(cause, FacesiftError):
            # A loader process puts its traceback in front of the message.
            return FacesiftError(str(cause).split("FacesiftError: ")[-1].strip())
    summary = one_line(causes[0])[-300:]
    return FacesiftError(f"Training failed ({summary}); the same command resumes it.")
