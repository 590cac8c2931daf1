"""From a job's options to its workers: processes here, or actors on Ray."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from facesift.core.records import Task
from facesift.executors.machine import choose_workers, workers_on_a_gpu
from facesift.executors.pool import Pool
from facesift.executors.processes import local_processes
from facesift.executors.ray_cluster import choose_cluster_workers, host_drives_ray, joined_cluster
from facesift.inference.choice import choose_models
from facesift.jobs.handler import TaskHandler
from facesift.jobs.options import JobOptions, as_list
from facesift.jobs.triage import Caller, Triage
from facesift.provenance.wording import read_trust_list


class Workers:
    """Whatever is wrong with the options or the models is raised here, before any is started."""

    def __init__(self, options: JobOptions, spool: Path | None = None) -> None:
        self._options, self._spool = options, spool
        self._trust_list = read_trust_list()
        self.size = (choose_cluster_workers if options.cluster else choose_workers)(options.workers)
        self.are_on_ray = bool(options.cluster) or (options.ray != "local" and host_drives_ray())
        self.models = choose_models(
            as_list(options.model),
            triton=options.triton,
            cuda=options.cuda,
            retry_s=options.patience,
            allow_other_crop=options.allow_other_crop,
        )
        self._on_a_gpu = min(self.size, workers_on_a_gpu(len(self.models))) if options.cuda else 0
        if options.cuda and not (options.workers or self.are_on_ray):
            self.size = self._on_a_gpu

    @contextmanager
    def start(self, caller: Caller, known_good: Iterable[Task] = ()) -> Iterator[Triage]:
        """Whoever may be waiting for an answer has a worker kept ready."""
        options = self._options
        models = [model.portable() if self.are_on_ray else model for model in self.models]
        make_handler = partial(
            TaskHandler,
            models,
            options.settings,
            options.patience,
            options.requester_pays,
            self._spool,
            trust_list=self._trust_list,
        )
        with ExitStack() as stack:
            if self.are_on_ray:
                stack.enter_context(joined_cluster(options.cluster or "auto"))
                from facesift.executors.ray_actors import ray_actors

                executor = ray_actors(make_handler, sharing_a_gpu=self._on_a_gpu)
            else:
                executor = local_processes(make_handler)
            pool: Pool[Any, Any] = Pool(executor, self.size, options.timeout)
            stack.enter_context(closing(pool)).keep_ready(int(caller is not Caller.BATCH))
            yield Triage(pool, caller, known_good)
