import os
import secrets

os.environ.update(
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    OMP_NUM_THREADS="1",
    SVT_LOG="1",
    # Ray stays on loopback, behind a token, and reports to nobody.
    RAY_AUTH_MODE="token",
    RAY_AUTH_TOKEN=secrets.token_hex(16),
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_TRAIN_ENABLE_PREEMPTION_WATCHER="0",
)

import pytest
from hypothesis import settings

from facesift.executors.processes import local_processes
from tests.support.aws import isolate_from_aws
from tests.support.bundles import write_bundle
from tests.support.clips import write_clip
from tests.support.clock import WorkersClock
from tests.support.triton import LocalTriton

pytest_plugins = ["tests.support.services"]

isolate_from_aws()
for name in [name for name in os.environ if name.startswith(("FACESIFT_", "RAY_ADDRESS"))]:
    del os.environ[name]
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def brightness(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("models") / "brightness")


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clips") / "clip.mp4")


@pytest.fixture(scope="module")
def triton(tmp_path_factory, brightness):
    """A real server, which polls its repository."""
    with LocalTriton(tmp_path_factory.mktemp("triton"), brightness) as server:
        yield server


@pytest.fixture
def clock(tmp_path_factory, monkeypatch):
    """A job's workers keep their deadlines by it."""
    clock = WorkersClock(tmp_path_factory.mktemp("clock"))
    monkeypatch.setattr("facesift.executors.protocol._CLOCK_TIMEOUT_S", 600)
    monkeypatch.setattr(
        "facesift.jobs.workers.local_processes", lambda make: local_processes(clock.timing(make))
    )
    return clock


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("REQUIRE_GPU" if item.get_closest_marker("gpu") else "CI"):
        report.outcome, report.longrepr = "failed", f"it may not skip here: {report.longrepr}"
    return report
