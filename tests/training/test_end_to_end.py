"""The tiny recipes, from prepared crops to `facesift screen`."""

import ipaddress
import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

import facesift
from facesift.core.errors import FacesiftError
from facesift.inference.bundle import load_bundle
from tests.support.commands import BIN, assert_one_line_error, run, wait_for
from tests.support.datasets import planted_videos, train


@pytest.fixture
def without_ray(tmp_path, monkeypatch):
    """Any process that is started meanwhile, and imports Ray, fails the test."""
    folder = tmp_path / "no-ray"
    folder.mkdir()
    (folder / "ray.py").write_text("open(__file__ + '.imported', 'w').close()")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    monkeypatch.syspath_prepend(folder)
    yield
    assert not (folder / "ray.py.imported").exists()


def hidden_in(folder):
    return [path.name for path in folder.rglob(".*") if path.name != ".lock"]


def assert_it_learnt_the_artefact(folder, prepared):
    train("evaluate", folder / "run", "--data", prepared / "videos")
    (measured,) = json.loads((folder / "run/evaluation/metrics.json").read_text())["datasets"]
    assert measured["video"]["auc"]["value"] >= 0.95
    train("export", folder / "run", "--output", folder / "stripes")
    card = load_bundle(folder / "stripes").card
    assert card.trained_on == ["a private dataset, planted"]
    assert (measured["real_videos"], card.accuracy_summary[:12]) == (6, "not measured")

    unseen = planted_videos(folder / "unseen", 4, seed=99)
    screened = run(
        "screen", unseen, "-o", folder / "out", "--model", folder / "stripes", "--workers", 1
    )
    assert card.accuracy_summary in screened.stdout
    ranked = facesift.read_results(folder / "out")["uri"].to_pylist()
    assert [uri.split("/")[-2] for uri in ranked] == ["fake"] * 4 + ["real"] * 4


@contextmanager
def fitting(*words):
    """The command and its workers, from the first checkpoint on."""
    job = psutil.Popen(
        [BIN / "facesift-train", *words],
        stderr=subprocess.PIPE,
        text=True,
        # A shell makes its background jobs, which these tests may be, ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    checkpoint = words[words.index("--output") + 1] / "checkpoint.pt"
    with job:
        try:
            wait_for(lambda: checkpoint.exists() or job.poll() is not None, limit_s=300)
            assert job.poll() is None, job.communicate()[1]
            yield job, job.children(recursive=True)
        finally:
            with suppress(psutil.NoSuchProcess):
                job.kill()


def have_ended(processes):
    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(has_ended, processes))


def test_prepare_needs_no_ray(clip, tmp_path, without_ray):
    (tmp_path / "data/real").mkdir(parents=True)
    shutil.copy(clip, tmp_path / "data/real")
    words = ["prepare", "folders", tmp_path / "data", "--frames", 1, "-o", tmp_path / "crops"]
    assert "1 prepared" in run(*words, program="facesift-train").stdout


def test_mswt_tiny_on_two_workers(prepared, tmp_path, without_ray):
    words = ["fit", "mswt-tiny", "--data", prepared / "videos", "--output", tmp_path / "run"]
    with fitting(*words, "--workers", "2", "--set", "steps=75") as (job, family):
        addresses = {each.laddr.ip for process in family for each in process.net_connections()}
        log = job.communicate()[1]
    assert job.returncode == 0, log
    assert "step 75 of 75" in log
    assert {ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback for a in addresses} == {
        True
    }
    assert_it_learnt_the_artefact(tmp_path, prepared)


def test_cgformer_tiny_resumes_after_a_kill(prepared, tmp_path, without_ray):
    folder = tmp_path / "run"
    words = ["fit", "cgformer-tiny", "--data", prepared / "videos", "--output", folder]
    # As it stands, it learns so little in 150 steps that rounding can decide the ranking.
    for override in ("model.view=64,104,256", "clip_norm=1", "learning_rate=5e-4"):
        words += ["--set", override]
    with fitting(*words) as (job, family):
        job.kill()
    wait_for(lambda: have_ended(family))
    assert hidden_in(folder)
    train(*words)
    assert ": resumed" in (folder / "train.log").read_text()
    assert not hidden_in(folder)
    assert_it_learnt_the_artefact(tmp_path, prepared)


def test_it_trains_on_a_ray_cluster(prepared, cluster, tmp_path):
    words = ["fit", "mswt-tiny", "--data", prepared / "videos", "--output", tmp_path]
    train(*words, "--set", "steps=2", "--ray", cluster.address)
    assert "step 2 of 2" in (tmp_path / "train.log").read_text()
    assert not hidden_in(tmp_path)


def test_ctrl_c_ends_the_workers_and_says_how_to_go_on(prepared, tmp_path):
    words = ["fit", "mswt-tiny", "--data", prepared / "videos", "--output", tmp_path]
    with fitting(*words, "--set", "checkpoint_every=1", "--set", "steps=100000") as (job, family):
        job.send_signal(signal.SIGINT)
        log = job.communicate()[1]
    assert job.returncode == 130
    assert "Stopped. The same command goes on from the last checkpoint." in log
    assert have_ended(family)


def test_a_workers_unforeseen_error_is_named_and_its_traceback_kept(prepared, tmp_path):
    for name in ("run.json", "tensorboard"):  # the second should be a folder
        (tmp_path / name).touch()
    with pytest.raises(FacesiftError, match=r"failed \(\w+Error: .*tensorboard.*errors\.log\)"):
        train("fit", "mswt-tiny", "--data", prepared / "videos", "--output", tmp_path)
    assert "SummaryWriter(" in (tmp_path / "errors.log").read_text()


@pytest.mark.parametrize(
    ("words", "phrase"),
    [("mswt-small", "choose one of sifter, "), ("mswt --gpus 64", "torch sees")],
)
def test_a_fit_that_cannot_be_writes_nothing(words, phrase, tmp_path):
    with pytest.raises(FacesiftError, match=phrase):
        train("fit", *words.split(), "--data", tmp_path / "crops", "--output", tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("prepare celeb . --output crops", "celebdf"),
        ("prepare celebdf . --output crops", "Expected Celeb-real/"),
        ("prepare wdf . --output crops --every 5", "--every-nth"),
    ],
)
def test_a_mistake_is_one_line(words, phrase, tmp_path):
    assert_one_line_error(run(*words.split(), program="facesift-train", cwd=tmp_path), phrase)
    assert not list(tmp_path.iterdir())
