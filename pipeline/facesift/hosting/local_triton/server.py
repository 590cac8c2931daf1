"""NVIDIA's real Triton on this machine's CPU, without Docker, from the `nvidia-pytriton` wheel."""

import fcntl
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import NoReturn

from facesift.core.errors import FacesiftError
from facesift.hosting.local_triton.heartbeat import without_heartbeat_check
from facesift.hosting.local_triton.watchdog import watch_this_process
from facesift.storage.files import replacing, writing_to

_SERVER = "nvidia-pytriton==0.7.0"
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_SITE = Path("lib", f"python{_PYTHON}", "site-packages")
_WHEEL = _SITE / "pytriton" / "tritonserver"
_BACKEND = Path(__file__).with_name("backend.py")
_LIBRARY = Path("backends/python/libtriton_python.so")
_POLL_S = 2


def install(say: Callable[[str], None]) -> Path:
    """Into the user's cache, once. It needs NumPy 1, so it cannot share our environment."""
    _check_machine()
    runtime = metadata.version(metadata.packages_distributions()["onnxruntime"][0])
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "facesift").absolute()
    home = cache / f"triton-python{_PYTHON}-onnxruntime{runtime}"
    with writing_to(cache):
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "triton.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (home / "installed").exists() or not (home / "bin/python").exists():
                say(f"Installing Triton into {home}")
                _install_packages(home, runtime)
                (home / "installed").touch()
            _place(home / "backends/onnxruntime/model.py", _BACKEND.read_bytes())
            _place(home / _LIBRARY, without_heartbeat_check(home / _WHEEL / _LIBRARY))
    return home


def become_server(home: Path, repository: Path, port: int, options: Sequence[str]) -> NoReturn:
    """Replaces this process. HTTP and metrics take the ports on either side of gRPC's."""
    ports = {"http": port - 1, "grpc": port, "metrics": port + 1}
    command = [
        str(home / _WHEEL / "bin/tritonserver"),
        f"--model-repository={repository.absolute()}",
        f"--backend-directory={home / 'backends'}",
        "--model-control-mode=poll",
        f"--repository-poll-secs={_POLL_S}",
        "--allow-gpu-metrics=false",
        *(f"--{service}-address=127.0.0.1" for service in ports),
        *(f"--{service}-port={number}" for service, number in ports.items()),
        *options,
    ]
    libraries = sysconfig.get_config_var("LIBDIR"), home / _SITE / "nvidia_pytriton.libs"
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("PYTHON")
    } | {
        # The backend's process finds its packages through the first `python` on the path.
        "PATH": f"{home / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
        "ORT_DISABLE_TELEMETRY": "1",
    }
    watch_this_process()
    sys.stdout.flush()
    os.execve(command[0], command, environment)


def _place(path: Path, content: bytes) -> None:
    """Not in place, because a running server may have the file mapped."""
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as file:
            file.write(content)


def _check_machine() -> None:
    library = Path(sysconfig.get_config_var("LIBDIR") or "", f"libpython{_PYTHON}.so.1.0")
    is_supported = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    if not is_supported or sys.version_info >= (3, 13) or not library.exists():
        raise FacesiftError(
            "The local Triton needs Linux on x86-64, and Python 3.11 or 3.12 with its shared "
            "library (libpython); elsewhere, run NVIDIA's image with Docker."
        )


def _install_packages(home: Path, runtime: str) -> None:
    pip = [str(home / "bin/python"), "-I", "-m", "pip", "install", "--quiet"]
    for command in (
        [sys.executable, "-m", "venv", "--clear", str(home)],
        [*pip, "--no-deps", _SERVER],
        # With NumPy 2 the model loads, and every output is empty.
        [*pip, "--no-warn-conflicts", "numpy<2", f"onnxruntime=={runtime}"],
    ):
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode:
            cause = (finished.stderr or finished.stdout).strip().rpartition("\n")[2]
            raise FacesiftError(f"Cannot install Triton ({cause}); check that pip works here.")
    # Triton refuses links here.
    wheel, backend = home / _WHEEL, home / "backends/python"
    shutil.copytree(wheel / "backends/python", backend)
    shutil.copy(wheel / "python_backend_stubs" / _PYTHON / "triton_python_backend_stub", backend)
