"""Every feature through the interface that users call, on a small and a large input.

Times are on the clock, from the call to its answer, with one worker: keep the machine idle.
From the repository's root, with MinIO on the path: python -m benchmarks.interfaces
"""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

import facesift
from benchmarks.footage import Footage
from benchmarks.orchestration import copies
from benchmarks.review_pages import write_results
from facesift.analysis.analyze import analyze
from facesift.core.records import Result, ScoredFace, Status, Video
from facesift.core.settings import Settings
from facesift.evaluation.learning.heads import HeadLayers
from facesift.faces.extraction import FaceExtractor
from facesift.inference.bundle import DEFAULT_MODEL, load_bundle
from facesift.inference.in_process import LocalModel
from facesift.inference.scorer import open_scorers
from tests.support.aws import Minio, Moto, Queue, isolate_from_aws
from tests.support.commands import run, running, wait_for
from tests.support.datasets import planted_videos
from tests.support.outputs import commit, write_labels
from tests.support.reviewers import Reviewer
from tests.support.server import Served


@dataclass(frozen=True)
class Size:
    footage: Footage
    videos: int
    rows: int
    labels: int
    steps: int


SIZES = (
    Size(Footage("480p", "10 s", "one face"), videos=1, rows=1000, labels=100, steps=2),
    Size(Footage("1080p", "10 s", "one face"), videos=10, rows=200_000, labels=1000, steps=20),
)
seconds = {}


@contextmanager
def timing(name):
    started = time.perf_counter()
    yield
    seconds.setdefault(name, []).append(time.perf_counter() - started)


def command(name, *words, **options):
    with timing(name):
        finished = run(*words, **options)
    assert finished.returncode in (0, 3), finished.stdout + finished.stderr  # 3: cannot tell


def screening(folder, videos):
    paths = sorted(videos.iterdir())
    extractor, scorers = (
        FaceExtractor(Settings()),
        open_scorers(LocalModel(load_bundle(DEFAULT_MODEL))),
    )
    with timing("`analyze()` alone, warm"):
        for path in paths:
            with path.open("rb") as file:
                analyze(file, extractor, {"": scorers})
    command("`screen`", "screen", videos, "-o", folder / "screened", "--workers", 1)
    command("`screen` again", "screen", videos, "-o", folder / "screened", "--workers", 1)
    command("`check`", "check", *paths, "--workers", 1)
    command("`check --report` of one", "check", paths[0], "--report", folder / "one.html")
    command("`similar` of one", "similar", folder / "screened", paths[0])
    key = run("keys", "add", folder / "out", "bench", "--role", "submit").stdout.strip()
    with facesift.Detector(workers=1) as detector, timing("`Detector`, warm"):
        assert {detector.check(path).status for path in paths} == {"scored"}
    with Served(folder, DEFAULT_MODEL, "--workers", 1, frames=None) as server:
        post = partial(server.http.post, headers={"Authorization": f"Bearer {key}"})
        with timing("`POST /v1/check` with a key, warm"):
            rows = [post("/v1/check", content=path.read_bytes()).json() for path in paths]
        with timing("`POST /v1/similar` of one"):
            assert server.http.post("/v1/similar", content=paths[0].read_bytes()).json()
    assert {row["status"] for row in rows} == {"scored"}


def watching(videos, minio, moto):
    bucket, queue = minio.new_bucket(), Queue(moto)
    events = [minio.upload(bucket, path.name, path.read_bytes()) for path in videos.iterdir()]
    words = ["watch", queue.url, "-o", f"s3://{bucket}/out", "--workers", 1]
    with running(*words, stderr=subprocess.DEVNULL):
        queue.send(minio.upload(bucket, "first.mp4", (videos / "0.mp4").read_bytes()))
        wait_for(lambda: queue.counts() == (0, 0))
        with timing("`watch`, warm"):
            queue.send(*events)
            wait_for(lambda: queue.counts() == (0, 0))


def reading(folder, rows):
    folder.mkdir()
    scored, _ = write_results(folder / "out", rows)
    command("`results --top 10`", "results", folder / "out", "--top", 10)
    command("`results --format csv`", "results", folder / "out", "--format", "csv")
    with Served(folder, DEFAULT_MODEL, "--workers", 1) as server:
        reviewer = Reviewer(server, "bench")
        with timing("the review queue, and a search"):
            assert reviewer.queue()
            assert reviewer.queue(show="all", search=scored)
    command("`audit`", "audit", folder / "out")
    command("`forget` of one video", "forget", folder / "out", scored)
    command("`forget --older-than`, of all", "forget", folder / "out", "--older-than", "0s")


def learning(folder, count):
    """The embeddings are made up: the fakes lie to one side of the reals."""
    head = HeadLayers(load_bundle(DEFAULT_MODEL)).head
    size = len(head.weights)
    rng, results, labels = np.random.default_rng(0), [], []
    for number in range(count):
        embedding = 0.1 * rng.normal(size=size) + 0.1 * (number % 2) * (np.arange(size) < 50)
        score = float(expit(head.log_odds(embedding[None])[0]))
        faces = [ScoredFace(second, 0, [0, 0, 99, 99], score) for second in range(5)]
        result = Result(
            status=Status.SCORED,
            score=score,
            duration_s=5,
            frames_sampled=5,
            faces_found=5,
            faces=faces,
            embeddings={0: embedding},
        )
        results.append((Video(f"/{number}.mp4", f"{number}-1"), result))
        labels.append((f"/{number}.mp4", number % 2))
    commit(folder / "labelled", load_bundle(DEFAULT_MODEL).card, results)
    words = [
        "--labels",
        write_labels(folder / "labels.csv", labels),
        "--output",
        folder / "learned",
    ]
    command("`learn`", "learn", folder / "labelled", *words)


def training(folder, videos, steps):
    train = {"program": "facesift-train"}
    (folder / "dataset").mkdir()
    (folder / "dataset/real").symlink_to(videos)
    words = ["folders", folder / "dataset", "-o", folder / "crops", "--workers", 1]
    command("`prepare`", "prepare", *words, **train)
    planted = planted_videos(folder / "planted/train", 4, seed=0).parent
    run("prepare", "folders", planted, "-o", folder / "both", **train).check_returncode()
    words = ["sifter", "--start-from", "sifter", "--data", folder / "both", "-o", folder / "run"]
    for change in (f"steps={steps}", "augment=flip", "mask_weight=0"):
        words += ["--set", change]
    command("`fit`", "fit", *words, **train)


def main(root, minio, moto):
    isolate_from_aws(minio.url)
    for number, size in enumerate(SIZES):
        (folder := root / str(number)).mkdir()
        videos = copies(folder / "videos", size.videos, size.footage.make(folder))
        screening(folder, videos)
        watching(videos, minio, moto)
        reading(folder / "rows", size.rows)
        learning(folder, size.labels)
        training(folder, videos, size.steps)
    print("| seconds |", " | ".join(map(str, SIZES)), "|")
    for name, each in seconds.items():
        print(f"| {name} |", " | ".join(f"{value:.2f}" for value in each), "|")


if __name__ == "__main__":
    isolate_from_aws()
    with (
        tempfile.TemporaryDirectory() as name,
        Minio(os.path.join(name, "s3")) as s3,
        Moto() as sqs,
    ):
        main(Path(name), s3, sqs)
