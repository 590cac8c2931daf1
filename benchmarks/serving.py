"""What HTTP and `Detector` add to the analysis. Times are on the clock: keep the machine idle.

Run from the repository's root: python -m benchmarks.serving [VIDEO]
"""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import facesift
from benchmarks.orchestration import EXAMPLE, copies, videos_a_second
from facesift.analysis.analyze import analyze
from facesift.core.settings import DEFAULT_FRAMES, Settings
from facesift.executors.machine import choose_workers
from facesift.faces.extraction import FaceExtractor
from facesift.inference.choice import choose_models
from facesift.inference.scorer import open_scorers
from tests.support.bundles import write_bundle
from tests.support.server import Served

TURNS, CLIENTS, VIDEOS, REQUESTS = 7, 16, 48, 1000


def seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def check(server, data):
    row = server.http.post("/v1/check", content=data).raise_for_status().json()
    assert row["status"] == "scored", row
    return time.perf_counter()


def latency(server, video):
    extractor, scorers = FaceExtractor(Settings()), {"": open_scorers(choose_models(["sifter"])[0])}
    with facesift.Detector() as detector, video.open("rb") as file:
        ways = {
            "analyze": lambda: analyze(file, extractor, scorers),
            "Detector": lambda: detector.check(video),
            "HTTP": lambda: check(server, video.read_bytes()),
        }
        turns = [{name: seconds(way) for name, way in ways.items()} for _ in range(TURNS)]
    medians = {name: statistics.median(turn[name] for turn in turns) for name in ways}
    for name, median in medians.items():
        print(f"{name}, warm: {median:.3f} s, {median / medians['analyze']:.2f} times the analysis")


def throughput(server, video, folder):
    workers = choose_workers(None)
    with ThreadPoolExecutor(CLIENTS) as clients:
        ends = sorted(clients.map(check, [server] * VIDEOS, [video.read_bytes()] * VIDEOS))
    steady = ends[VIDEOS // 6 : -workers]
    rate = (len(steady) - 1) / (steady[-1] - steady[0])
    batch = videos_a_second(copies(folder / "in", VIDEOS, video), folder / "batch", workers)
    print(f"{CLIENTS} clients: {rate:.2f} videos a second, {rate / batch:.0%} of a batch's")


def memory(folder):
    """With a model that costs nothing, so that it is soon over."""
    with (
        Served(folder, write_bundle(folder / "model")) as server,
        ThreadPoolExecutor(CLIENTS) as clients,
    ):
        for done in range(REQUESTS // 4, REQUESTS + 1, REQUESTS // 4):
            list(
                clients.map(
                    check, [server] * (REQUESTS // 4), [EXAMPLE.read_bytes()] * (REQUESTS // 4)
                )
            )
            family = [server.process, *server.process.children()]
            sizes = ", ".join(f"{each.memory_info().rss / 1e6:.0f}" for each in family)
            print(f"after {done} requests, MB of the server and its workers: {sizes}")


if __name__ == "__main__":
    chosen = Path(*sys.argv[1:]) if sys.argv[1:] else EXAMPLE
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        with Served(Path(first), "sifter", frames=DEFAULT_FRAMES) as running:
            latency(running, chosen)
            throughput(running, chosen, Path(first))
        memory(Path(second))
