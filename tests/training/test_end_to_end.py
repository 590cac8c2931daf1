"""The tiny recipes, from prepared crops to `facesift screen`."""

import ipaddress
import json
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

import facesift
from facesift.inference.bundle import load_bundle
from tests.support.commands import BIN, assert_one_line_error, run, wait_for
from tests.support.datasets import planted_videos, train


def assert_it_learnt_the_artefact(folder, prepared):
    train("evaluate", folder / "run", "--data", prepared / "videos")
    (measured,) = json.loads((folder / "run/evaluation/metrics.json").read_text())["datasets"]
    assert measured["video"]["auc"]["value"] >= 0.95
    train("export", folder / "run", "--output", folder / "stripes")
    card = load_bundle(folder / "stripes").card
    assert card.trained_on == ["a private dataset, planted"]
    assert card.accuracy["datasets"][0]["video"] == measured["video"]

    unseen = planted_videos(folder / "unseen", 4, seed=99)
    screened = run(
        "screen", unseen, "-o", folder / "out", "--model", folder / "stripes", "--workers", 1
    )
    assert card.accuracy_summary in screened.stdout
    ranked = facesift.read_results(folder / "out")["uri"].to_pylist()
    assert [uri.split("/")[-2] for uri in ranked] == ["fake"] * 4 + ["real"] * 4


def start_fit(*words):
    job = psutil.Popen(
        [BIN / "facesift-train", *words],
        stderr=subprocess.PIPE,
        text=True,
        # A shell makes its background jobs, which these tests may be, ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    checkpoint = words[words.index("--output") + 1] / "checkpoint.pt"
    wait_for(lambda: checkpoint.exists() or job.poll() is not None, limit_s=300)
    assert job.poll() is None, job.communicate()[1]
    return job, job.children(recursive=True)


def test_mswt_tiny_on_two_workers(prepared, tmp_path):
    words = ["fit", "mswt-tiny", "--data", prepared / "videos", "--output", tmp_path / "run"]
    job, family = start_fit(*words, "--workers", "2")
    addresses = {each.laddr.ip for process in family for each in process.net_connections()}
    log = job.communicate()[1]
    assert job.returncode == 0, log
    assert "step 150 of 150" in log
    assert {ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback for a in addresses} == {
        True
    }
    assert_it_learnt_the_artefact(tmp_path, prepared)


def test_cgformer_tiny_resumes_after_a_kill(prepared, tmp_path):
    words = ["fit", "cgformer-tiny", "--data", prepared / "videos", "--output", tmp_path / "run"]
    job, family = start_fit(*words)
    for process in (job, *family):
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGKILL)
    job.communicate()
    resumed = run(*words, program="facesift-train")
    assert resumed.returncode == 0, resumed.stderr
    assert ": resumed" in resumed.stderr
    assert_it_learnt_the_artefact(tmp_path, prepared)


def test_it_trains_on_a_ray_cluster(prepared, cluster, tmp_path):
    words = ["fit", "mswt-tiny", "--data", prepared / "videos", "--output", tmp_path]
    finished = run(*words, "--set", "steps=2", "--ray", cluster.address, program="facesift-train")
    assert finished.returncode == 0, finished.stderr
    assert "step 2 of 2" in finished.stderr


def test_ctrl_c_says_how_to_go_on(prepared, tmp_path):
    words = ["fit", "mswt-tiny", "--data", prepared / "videos", "--output", tmp_path]
    job, _ = start_fit(*words, "--set", "checkpoint_every=1", "--set", "steps=100000")
    job.send_signal(signal.SIGINT)
    log = job.communicate()[1]
    assert job.returncode == 130
    assert "Stopped. The same command goes on from the last checkpoint." in log


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("prepare celeb . --output crops", "celebdf"),
        ("prepare celebdf . --output crops", "Expected Celeb-real/"),
        ("prepare wdf . --output crops --every 5", "--every-nth"),
        ("fit mswt-small --data crops --output run", "choose one of sifter, mswt"),
        ("fit mswt --data crops --output run --gpus 64", "torch sees"),
    ],
)
def test_a_mistake_is_one_line(words, phrase, tmp_path):
    assert_one_line_error(run(*words.split(), program="facesift-train", cwd=tmp_path), phrase)
    assert not list(tmp_path.iterdir())
