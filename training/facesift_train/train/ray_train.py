"""Training on a Ray cluster: the one place in training that knows of Ray."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import ray
import ray.train
import torch
from ray.train.torch import TorchTrainer, get_device

from facesift.core.errors import FacesiftError, one_line
from facesift_train.train.loop import LOADERS_PER_GPU, Training, Worker, training_failed

log = logging.getLogger(__name__)

_RESTARTS = 3


def train_on_cluster(run: Path, workers: int, *, gpu: bool) -> None:
    there = ray.cluster_resources().get("GPU" if gpu else "CPU", 0)
    if there < workers:
        log.info("the cluster has room for %d workers; waiting for it to grow", there)
    with tempfile.TemporaryDirectory(prefix=".ray-", dir=run, ignore_cleanup_errors=True) as state:
        trainer = TorchTrainer(
            _work,
            train_loop_config={"run": run},
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers, use_gpu=gpu, resources_per_worker={"CPU": 1, "GPU": int(gpu)}
            ),
            run_config=ray.train.RunConfig(
                name="state",
                storage_path=state,
                failure_config=ray.train.FailureConfig(max_failures=_RESTARTS),
            ),
        )
        try:
            trainer.fit()
        except Exception as error:
            causes = list(getattr(error, "worker_failures", {}).values()) or [error]
            ours = (cause for cause in causes if isinstance(cause, FacesiftError))
            raise next(ours, training_failed(one_line(causes[0]))) from error


def _work(config: dict[str, Any]) -> None:
    context, device = ray.train.get_context(), get_device()
    torch.set_num_threads(1)
    worker = Worker(
        device=device,
        rank=context.get_world_rank(),
        workers=context.get_world_size(),
        loaders=LOADERS_PER_GPU * (device.type == "cuda"),
    )
    Training(config["run"], worker).run()
