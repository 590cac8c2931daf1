"""Training on a Ray cluster: the one place in training that knows of Ray."""

from pathlib import Path

import ray
import torch
from ray.train import FailureConfig, RunConfig, ScalingConfig, get_context
from ray.train.torch import TorchTrainer, get_device

from facesift.core.errors import FacesiftError, one_line
from facesift_train.train import runs
from facesift_train.train.loop import LOADERS_PER_GPU, Worker, train, training_failed

_RESTARTS = 3


def train_on_cluster(run: Path, scratch: str, workers: int, *, gpu: bool) -> None:
    if (room := int(ray.cluster_resources().get("GPU" if gpu else "CPU", 0))) < workers:
        runs.append_line(run / runs.LOG, f"the cluster has room for {room} workers; waiting")
    needs = {"CPU": 1, "GPU": int(gpu)}
    scaling = ScalingConfig(num_workers=workers, use_gpu=gpu, resources_per_worker=needs)
    keeping = RunConfig(name="state", storage_path=scratch, failure_config=FailureConfig(_RESTARTS))
    try:
        TorchTrainer(lambda: _work(run), scaling_config=scaling, run_config=keeping).fit()
    except Exception as error:
        causes = list(getattr(error, "worker_failures", {}).values()) or [error]
        ours = (cause for cause in causes if isinstance(cause, FacesiftError))
        raise next(ours, training_failed(one_line(causes[0])[-300:])) from error


def _work(run: Path) -> None:
    context, device = get_context(), get_device()
    torch.set_num_threads(1)
    worker = Worker(
        device=device,
        rank=context.get_world_rank(),
        workers=context.get_world_size(),
        loaders=LOADERS_PER_GPU * (device.type == "cuda"),
    )
    train(run, worker)
