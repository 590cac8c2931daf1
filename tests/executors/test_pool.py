"""The pool on both executors, with workers that hang, crash and run out of memory."""

import ctypes
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from facesift.core.errors import FacesiftError
from facesift.core.retry import DELAYS, PassingError, Retry
from facesift.executors.pool import Pool
from facesift.executors.processes import local_processes
from facesift.executors.protocol import TASK_MEMORY_BYTES
from facesift.executors.ray_actors import ray_actors
from facesift.executors.ray_cluster import joined_cluster
from tests.support.clock import TIMEOUT_S, WorkersClock
from tests.support.commands import wait_for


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
            Retry(3).persist(queue_is_full, "Triton", "here")
        if task == "raise":
            raise ValueError("unforeseen")
        if task.startswith("wait"):
            with DELAYS.waiting():
                wait_for(Path(task.split(":")[1]).exists)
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


@pytest.fixture(scope="module", params=["processes", "ray"])
def executor(request):
    if request.param == "processes":
        yield local_processes
        return
    with joined_cluster(request.getfixturevalue("cluster").address):
        yield ray_actors


@pytest.fixture
def run(executor):
    def run_all(tasks, make=make_worker, size=2, timeout_s=600):
        with closing(Pool(executor(make), size, timeout_s)) as pool:
            outcomes = list(pool.run(tasks))
        assert len(outcomes) == len(tasks)
        return dict(outcomes)

    return run_all


def test_a_crash_costs_only_its_own_task(run):
    outcomes = run(["a", "segfault", "b", "raise", "c"])
    assert [outcomes[task] for task in "abc"] == ["A", "B", "C"]
    assert outcomes["segfault"].cause == outcomes["raise"].cause == "worker_crash"
    assert "unforeseen" in outcomes["raise"].detail


def test_a_wait_for_a_service_is_outside_the_deadline(run, clock, tmp_path):
    wait = f"wait:{tmp_path}/answer"
    with ThreadPoolExecutor() as service:
        outage = service.submit(clock.pass_the_deadline)
        outage.add_done_callback(lambda _: (tmp_path / "answer").touch())
        assert run([wait], clock.timing(make_worker), timeout_s=TIMEOUT_S) == {wait: wait.upper()}
    outage.result()


def test_a_hang_costs_only_its_own_task_and_its_process_ends(executor, tmp_path):
    hang, make = f"hang:{tmp_path}/pid", WorkersClock(tmp_path).timing(make_worker)
    with closing(Pool(executor(make), 1, TIMEOUT_S)) as pool:
        for task in ("a", hang, "b"):
            pool.submit(task, extra_s=0 if task == hang else 600)
        outcomes = dict(pool.run([]))
    assert (outcomes["a"], outcomes[hang].cause, outcomes["b"]) == ("A", "timeout", "B")
    wait_for(lambda: not psutil.pid_exists(int((tmp_path / "pid").read_text())))


def test_a_busy_service_costs_no_task_and_idle_deaths_cost_one_attempt(executor, tmp_path):
    refused, outcomes, pids = f"refused:{tmp_path}/marker", {}, set()
    with closing(Pool(executor(make_worker), 2, 600)) as pool:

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
        list(pool.run("a"))
        assert list(pool.run("a")) == [("a", "A")]
    assert outcomes[refused] == refused.upper()


def test_a_worker_is_replaced_after_many_tasks(run, monkeypatch):
    monkeypatch.setattr("facesift.executors.pool._TASKS_PER_WORKER", 1)
    assert len(set(run(["pid", "pid 2"], size=1).values())) == 2


def test_a_task_cannot_take_the_machines_memory(run):
    assert run(["allocate"]) == {"allocate": "refused"}


@pytest.mark.parametrize(
    ("make", "message"), [(refuse_to_start, "^the model is wrong$"), (die_at_start, "do not start")]
)
def test_workers_that_cannot_start_stop_the_job_and_blame_no_task(run, make, message):
    with pytest.raises(FacesiftError, match=message):
        run(["a"], make, size=1)
