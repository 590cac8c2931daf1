import os

os.environ.update(
    ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1", SVT_LOG="1"
)
# No test may reach a real account, a cloud's metadata service or the developer's own cluster.
for name in [name for name in os.environ if name.startswith(("AWS_", "FACESIFT_", "RAY_ADDRESS"))]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_ACCESS_KEY_ID="facesift-tests",
    AWS_SECRET_ACCESS_KEY="a-secret-of-the-tests",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
)

import pytest
from hypothesis import settings

from tests.support.bundles import write_bundle
from tests.support.clips import write_clip
from tests.support.triton import LocalTriton

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def brightness(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("models") / "brightness")


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clips") / "clip.mp4")


@pytest.fixture(scope="session")
def triton(tmp_path_factory, brightness):
    """A real server, which polls its repository."""
    with LocalTriton(tmp_path_factory.mktemp("triton"), brightness) as server:
        yield server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"only GPU tests may skip: {report.longrepr}"
    return report
