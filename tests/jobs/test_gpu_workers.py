"""How many workers share a GPU. There is none here, so a script answers for `nvidia-smi`."""

import os

import pytest
import ray

from facesift.jobs.options import JobOptions
from facesift.jobs.triage import Caller
from facesift.jobs.workers import Workers


@pytest.fixture
def workers(monkeypatch, tmp_path, brightness):
    """On a machine of 64 CPUs. Its GPU 0 is full, and its GPU 1 has so much memory free."""
    monkeypatch.setattr("facesift.inference.runtime.check_cuda_build", lambda: None)
    monkeypatch.setattr("facesift.jobs.workers.choose_workers", lambda asked: asked or 64)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,0")

    def with_free(mib, **options):
        script = f'#!/bin/sh\ncase "$*" in *--id=1*) echo "{mib}";; *) echo 0;; esac\n'
        (tmp_path / "nvidia-smi").write_text(script)
        (tmp_path / "nvidia-smi").chmod(0o755)
        return Workers(JobOptions(**{"model": brightness, "device": "cuda"} | options))

    return with_free


@pytest.mark.parametrize(("mib", "size"), [(15_000, 7), (900, 1), (200_000, 64), ("[N/A]", 4)])
def test_as_many_start_as_the_gpu_has_room_for(workers, mib, size):
    assert workers(mib).size == size


def test_each_model_counts_and_the_user_may_ask_for_more(workers, brightness):
    assert workers(15_000, model=[brightness, "sifter"]).size == 3
    assert (workers(900, workers=9).size, workers(900, device="cpu").size) == (9, 64)


@pytest.mark.parametrize(("asked", "share"), [(None, 0.25), (2000, 0.25), (2, 0.5)])
def test_on_ray_each_reserves_a_real_share_of_a_gpu(workers, asked, share, monkeypatch):
    def remote(**options):
        raise SystemExit(options["num_gpus"])

    monkeypatch.setattr(ray, "is_initialized", lambda: True)
    monkeypatch.setattr(ray, "remote", remote)
    with (
        pytest.raises(SystemExit) as reserved,
        workers(8192, workers=asked, ray="auto").start(Caller.BATCH),
    ):
        pass
    assert reserved.value.code == share
