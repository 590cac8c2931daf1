"""A Ray cluster of several nodes on loopback, which other processes can join."""

import tempfile
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from facesift.executors.processes import local_processes

_NODE = {"object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1", "num_gpus": 0}
_START_ATTEMPTS = 3  # Ray gives a node 30 s, which a busy machine can miss


class _Keeper:
    """It lives in a process of its own, because Ray needs another home than the tests'."""

    def __init__(self, home):
        from ray.cluster_utils import Cluster

        self._cluster, self._home = Cluster(), home

    def __call__(self, cpus):
        before = set(psutil.Process().children())
        head = {} if self._cluster.address else {"temp_dir": self._home, "include_dashboard": False}
        # With TPU stated, Ray does not ask a cloud's metadata service about it.
        self._cluster.add_node(num_cpus=cpus, resources={"TPU": 0}, **_NODE, **head)
        return self._cluster.address, [new.pid for new in set(psutil.Process().children()) - before]


class Node:
    def __init__(self, pids):
        self._roots = list(map(psutil.Process, pids))

    def processes(self):
        roots = [root for root in self._roots if root.is_running()]
        return [each for root in roots for each in (root, *root.children(recursive=True))]

    def busy_workers(self):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                found += [process] * ("RayRunner.work" in " ".join(process.cmdline()))
        return found

    def kill(self):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()


class LoopbackCluster:
    def __init__(self, home):
        # Without this file in its home, Ray asks cloud metadata addresses where it is running.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        Path(home, "ray").mkdir()  # for the note of its address, which would go to /tmp/ray
        variables = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_worker_niceness": "0",
            "GLOO_SOCKET_IFNAME": "lo",
            # A lost node is noticed in seconds, not in half a minute.
            "RAY_health_check_period_ms": "500",
            "RAY_health_check_initial_delay_ms": "1000",
        }
        self._keeper = local_processes(partial(_Keeper, home), variables=variables, task_memory=0)()
        assert self._keeper.ask("start")(None).outcome is None
        self.nodes = []

    def add_node(self, cpus):
        for _ in range(_START_ATTEMPTS):
            outcome = self._keeper.ask("work", cpus)(None).outcome
            if isinstance(outcome, tuple):
                self.address, pids = outcome
                self.nodes.append(Node(pids))
                return self.nodes[-1]
        raise AssertionError(outcome)

    def shutdown(self):
        for node in self.nodes:
            node.kill()
        self._keeper.kill()


@contextmanager
def loopback_cluster(head_cpus):
    # Ray's sockets lie deep in its folder, and their paths end at about 104 characters.
    with tempfile.TemporaryDirectory(prefix="fs-", dir="/tmp", ignore_cleanup_errors=True) as home:
        cluster = LoopbackCluster(home)
        try:
            cluster.add_node(head_cpus)
            yield cluster
        finally:
            cluster.shutdown()
