"""The pool on real Ray, with workers that hang, crash and run out of memory."""

import ctypes
import os
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from facesift.errors import FacesiftError
from facesift.patience import PassingError, Patience
from facesift.pool.actors import Pool
from facesift.pool.local import local_ray
from facesift.pool.worker import TASK_MEMORY_BYTES
from tests.support.commands import wait_for


@pytest.fixture(scope="module", autouse=True)
def _ray():
    with local_ray(2):
        yield


def make_worker():
    def work(task):
        if task == "segfault":
            ctypes.string_at(0)
        if task.startswith("hang"):
            Path(task.split(":")[1]).write_text(str(os.getpid()))
            ctypes.PyDLL(None).sleep(10_000)  # holding the GIL, as a stuck C library may
        if task.startswith("pid"):
            time.sleep(0.5)
            return os.getpid()
        if task.startswith("refused") and not os.path.exists(marker := task.split(":")[1]):
            Path(marker).touch()
            Patience(3).persist(queue_is_full, "Triton", "here")
        if task == "raise":
            raise ValueError("unforeseen")
        if task.startswith("flaky") and not os.path.exists(marker := task.split(":")[1]):
            Path(marker).touch()
            os._exit(1)
        if task == "allocate":
            try:
                np.empty(TASK_MEMORY_BYTES + 2**29, np.uint8)
            except MemoryError:
                return "refused"
        return task.upper()

    return work


def queue_is_full():
    raise PassingError("the queue is full")


def refuse_to_start():
    raise FacesiftError("the model is wrong")


def die_at_start():
    os._exit(1)


def run(tasks, make=make_worker, size=2, timeout_s=60):
    outcomes = []
    with closing(Pool(make, size, timeout_s, attempts=2)) as pool:
        for task in tasks:
            pool.submit(task)
        while pool.unfinished:
            outcomes += pool.poll(0.1)
    assert len(outcomes) == len(tasks)
    return dict(outcomes)


def test_a_crash_costs_only_its_own_task(tmp_path):
    flaky = f"flaky:{tmp_path}/marker"
    outcomes = run(["a", "segfault", "b", "raise", flaky, "c"])
    assert [outcomes[task] for task in ("a", "b", "c", flaky)] == ["A", "B", "C", flaky.upper()]
    assert outcomes["segfault"].cause == outcomes["raise"].cause == "worker_crash"
    assert "unforeseen" in outcomes["raise"].detail


def test_a_hang_costs_only_its_own_task_and_its_process_ends(tmp_path):
    hang = f"hang:{tmp_path}/pid"
    outcomes = run(["a", hang, "b"], size=1, timeout_s=3)
    assert (outcomes["a"], outcomes[hang].cause, outcomes["b"]) == ("A", "timeout", "B")
    wait_for(lambda: not psutil.pid_exists(int((tmp_path / "pid").read_text())))


def test_a_busy_service_and_actors_that_died_idle_cost_no_task(tmp_path):
    refused, outcomes, pids = f"refused:{tmp_path}/marker", {}, set()
    with closing(Pool(make_worker, 2, 60, attempts=2)) as pool:

        def work_until(is_done):
            while not is_done():
                if pool.unfinished < 2:
                    pool.submit("pid")
                outcomes.update(finished := pool.poll(0.1))
                pids.update(pid for task, pid in finished if task == "pid")

        work_until(lambda: len(pids) == 2)
        pool.submit(refused)
        work_until(lambda: refused in outcomes)
        while pool.unfinished:
            pool.poll(0.1)
        for pid in filter(psutil.pid_exists, pids):
            psutil.Process(pid).kill()
        pool.submit("a")
        assert wait_for(lambda: pool.poll(0.1)) == [("a", "A")]
    assert outcomes[refused] == refused.upper()


def test_an_actor_is_replaced_after_many_tasks(monkeypatch):
    monkeypatch.setattr("facesift.pool.fleet._TASKS_PER_ACTOR", 1)
    assert len(set(run(["pid", "pid 2"], size=1).values())) == 2


def test_a_task_cannot_take_the_machines_memory():
    assert run(["allocate"]) == {"allocate": "refused"}


@pytest.mark.parametrize(
    ("make", "message"), [(refuse_to_start, "^the model is wrong$"), (die_at_start, "do not start")]
)
def test_workers_that_cannot_start_stop_the_job_and_blame_no_task(make, message):
    with pytest.raises(FacesiftError, match=message):
        run(["a"], make, size=1)
