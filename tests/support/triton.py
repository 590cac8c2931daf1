"""NVIDIA's real server, started by `facesift triton`."""

import shutil
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

from facesift.hosting.repository import onnx_servable, publish
from facesift.inference.bundle import load_bundle
from facesift.inference.triton_server import triton
from tests.support.commands import BIN, free_ports, is_listening, wait_for


class LocalTriton:
    def __init__(self, folder, first_bundle, options=()):
        self.repository, self.log = folder / "repository", folder / "triton.log"
        self.port = free_ports(3) + 1
        self.address = f"127.0.0.1:{self.port}"
        self._memory = f"facesift-test-{uuid.uuid4().hex}"
        prefix = f"--backend-config=python,shm-region-prefix-name={self._memory}"
        self._options = [prefix, "--repository-poll-secs=1", *options]
        publish(onnx_servable(load_bundle(first_bundle)), self.repository)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        words = ["triton", self.repository, "--port", str(self.port), "--", *self._options]
        with self.log.open("a") as log:
            self.process = psutil.Popen([BIN / "facesift", *words], stdout=log, stderr=log)
        self._wait_for(lambda: is_listening(self.port))

    def kill(self):
        for process in (
            [self.process, *self.process.children()] if self.process.is_running() else ()
        ):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        for region in Path("/dev/shm").glob(f"{self._memory}*"):
            region.unlink(missing_ok=True)

    def client(self):
        return triton.InferenceServerClient(self.address)

    def serve(self, folder, name=None):
        """Publishes a bundle and waits for it. Returns its name and version."""
        done = publish(onnx_servable(load_bundle(folder), name), self.repository)
        self._wait_for(lambda: self.has(done.name, done.version))
        return done.name, done.version

    def remove(self, name, version=None):
        shutil.rmtree(self.repository / name / str(version or ""))
        self._wait_for(lambda: not self.has(name, version or ""))

    def has(self, name, version):
        with self.client() as client, suppress(triton.InferenceServerException):
            return client.is_model_ready(name, str(version))
        return False

    def _wait_for(self, condition):
        """If it never happens, the server's log says why."""
        with suppress(AssertionError):
            wait_for(lambda: self.process.poll() is not None or condition())
        assert condition() and self.process.poll() is None, self.log.read_text()
