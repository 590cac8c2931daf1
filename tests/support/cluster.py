"""A Ray cluster of several nodes on loopback, which other processes can join."""

import os
import secrets
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

from ray._private import ray_constants
from ray._raylet import AuthenticationTokenLoader
from ray.cluster_utils import Cluster

from facesift.pool.local import private_environment

_NODE = {"object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1", "num_gpus": 0}


class LoopbackCluster:
    def __init__(self, home):
        self._home = home
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        (home / "ray").mkdir()  # for the note of its address, which would go to /tmp/ray
        self.variables = {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        self._cluster = Cluster()

    @property
    def address(self):
        return self._cluster.address

    @property
    def head(self):
        return self._cluster.head_node

    def add_node(self, cpus, **options):
        with self._as_ray():
            return self._cluster.add_node(num_cpus=cpus, resources={"TPU": 0}, **_NODE | options)

    def remove_node(self, node):
        with self._as_ray():
            self._cluster.remove_node(node, allow_graceful=False)

    def shutdown(self):
        with self._as_ray():
            self._cluster.shutdown()

    @contextmanager
    def _as_ray(self):
        with (
            patch.dict(os.environ, {**private_environment(self._home), **self.variables}),
            patch.dict(os.environ, RAY_TMPDIR=str(self._home)),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
            chdir(self._home),
        ):
            AuthenticationTokenLoader.instance().reset_cache()
            yield
        AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def loopback_cluster(head_cpus, *, dashboard=False, **options):
    with tempfile.TemporaryDirectory(prefix="fs-", dir="/tmp", ignore_cleanup_errors=True) as home:
        cluster = LoopbackCluster(Path(home))
        # A lost node is noticed in seconds, not in half a minute.
        health = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 1000}
        cluster.add_node(
            head_cpus, temp_dir=home, include_dashboard=dashboard, _system_config=health, **options
        )
        try:
            yield cluster
        finally:
            cluster.shutdown()
