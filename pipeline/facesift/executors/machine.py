"""How many workers this machine can really run, which a container's limits may decide."""

import math
import os
import resource
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from facesift.core.errors import FacesiftError

_GIB = 2**30
_MEMORY_PER_WORKER = _GIB
_MEMORY_FOR_THE_REST = _GIB  # the driver
# Assumed, not measured: CUDA's context, cuDNN, and the activations of a batch.
_GPU_MEMORY_PER_MODEL, _UNKNOWN_GPU_MEMORY = 2 * _GIB, 8 * _GIB


def choose_workers(asked: int | None, root: Path = Path("/")) -> int:
    memory = min([psutil.virtual_memory().total, *_memory_limits(root)])
    fit = max(1, int(memory - _MEMORY_FOR_THE_REST) // _MEMORY_PER_WORKER)
    if asked is None:
        return min(fit, usable_cpus(root))
    if not 1 <= asked <= fit:
        raise FacesiftError(
            f"--workers must be from 1 to {fit} here, not {asked}: each needs 1 GB, and the "
            f"machine allows {memory / _GIB:.1f} GB."
        )
    return asked


def workers_on_a_gpu(models: int) -> int:
    """Each loads every model for itself, onto the first visible GPU."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "").partition(",")[0] or "0"
    query = ["--query-gpu=memory.free", "--format=csv,noheader,nounits", f"--id={first}"]
    free = _UNKNOWN_GPU_MEMORY
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        mib = subprocess.check_output(["nvidia-smi", *query], stderr=subprocess.DEVNULL, timeout=60)
        free = int(mib) * 2**20
    return max(1, free // (models * _GPU_MEMORY_PER_MODEL))


def check_process_limits() -> None:
    """Under a low one, the native libraries would hang or abort as they are imported."""
    for limit, flag, needed_gb in ((resource.RLIMIT_DATA, "d", 1), (resource.RLIMIT_AS, "v", 4)):
        if 0 <= (allowed := resource.getrlimit(limit)[0]) < needed_gb * _GIB:
            raise FacesiftError(
                f"`ulimit -{flag}` allows {allowed / _GIB:.1f} GB, and facesift needs {needed_gb} "
                "GB; raise it."
            )


def usable_cpus(root: Path = Path("/")) -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cpus, *map(math.ceil, _cpu_quotas(root))])


def _memory_limits(root: Path) -> Iterator[int]:
    for group in _control_groups(root, "memory"):
        yield from _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")


def _cpu_quotas(root: Path) -> Iterator[float]:
    for group in _control_groups(root, "cpu"):
        version_1 = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        for numbers in (_numbers(group / "cpu.max"), version_1):
            if len(numbers) == 2:  # "max" and -1, which mean no limit, are not among them
                yield numbers[0] / numbers[1]


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's groups and their ancestors, in both cgroup versions: any may set a limit."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            for each in (group, *group.parents):
                yield root / "sys/fs/cgroup" / (controller if controllers else "") / each


def _numbers(path: Path) -> list[int]:
    return [int(word) for word in _text(path).split() if word.isdigit()]


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""
