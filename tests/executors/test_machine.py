import os
from types import SimpleNamespace

import psutil
import pytest

from facesift.core.errors import FacesiftError
from facesift.executors.machine import choose_workers

GIB = 2**30


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A machine with 64 CPUs and 256 GB, and the given control-group files."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=256 * GIB))

    def with_files(groups, files):
        files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in (files | {"proc/self/cgroup": groups}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}")
        return tmp_path

    return with_files


@pytest.mark.parametrize(
    ("groups", "files", "workers"),
    [
        ("", {}, 64),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64),
        ("0::/", {"cpu.max": "400000 100000"}, 4),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"memory.max": 4 * GIB}, 3),
        ("0::/", {"memory.max": GIB}, 1),
        ("0::/pod/job", {"pod/cpu.max": "200000 100000", "pod/job/cpu.max": "max 100000"}, 2),
        ("3:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": 300, "cpu/cpu.cfs_period_us": 100}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 64),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": 6 * GIB}, 5),
    ],
)
def test_the_pool_fits_the_real_limits(groups, files, workers, host):
    assert choose_workers(None, host(groups, files)) == workers


def test_more_workers_than_memory_holds_are_refused(host):
    root = host("0::/", {"memory.max": 4 * GIB, "cpu.max": "100000 100000"})
    assert choose_workers(3, root) == 3
    with pytest.raises(FacesiftError, match="from 1 to 3"):
        choose_workers(4, root)
