"""The default model on a GPU: its faces a second, a worker's memory, and a job's speed.

`make gpu` runs it. Times are on the clock, so the machine and its GPU must be idle.
"""

import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.orchestration import EXAMPLE, copies, videos_a_second
from facesift.inference.bundle import DEFAULT_MODEL
from facesift.inference.choice import choose_models
from facesift.jobs.options import JobOptions
from facesift.jobs.workers import Workers
from tests.support.commands import run
from tests.support.contract import face_crops

SECONDS, FACES, VIDEOS_PER_WORKER = 5, 32, 24


def used_mib():
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(query).split()))


def score(model, label):
    crops, before = face_crops(FACES), used_mib()
    scorer = choose_models([model], cuda=True)[0].open()
    scorer.score(crops)
    started, faces = time.perf_counter(), 0
    while (spent := time.perf_counter() - started) < SECONDS:
        faces += len(scorer.score(crops))
    print(f"{label}: {faces / spent:,.0f} faces a second, in {used_mib() - before:,} MiB more")


def screen(folder, device):
    workers = Workers(JobOptions(device=device)).size
    inputs = copies(folder / f"in-{device}", VIDEOS_PER_WORKER * workers)
    rate = videos_a_second(inputs, folder / f"out-{device}", workers, device=device)
    print(f"--device {device}, with its default {workers} workers: {rate:.1f} videos a second")


def main(folder):
    for device in ("cuda", "cpu"):
        screen(folder, device)
    score(DEFAULT_MODEL, "FP32, with CUDA's own memory")
    halved = run("fp16", DEFAULT_MODEL, "--sample", EXAMPLE.parent, "--output", folder / "fp16")
    assert halved.returncode == 0, halved.stderr
    score(folder / "fp16", "FP16")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
