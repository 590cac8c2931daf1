"""What the driver and its workers cost. These are times on the clock, so the machine must be idle.

Run from the repository's root: python -m benchmarks.orchestration
"""

import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import facesift
from benchmarks.trivial_handler import trivial_handler
from facesift.jobs import workers as job_workers
from tests.support.commands import run

EXAMPLE = Path(__file__).parents[1] / "examples/real.mp4"
REAL_VIDEOS, TRIVIAL_VIDEOS = 30, 6000


def command_seconds(*words):
    started = time.perf_counter()
    finished = run(*words)
    assert finished.returncode == 0, finished.stderr
    return time.perf_counter() - started


def copies(folder, count, video=EXAMPLE):
    folder.mkdir()
    (folder / "0.mp4").write_bytes(video.read_bytes())
    for number in range(1, count):
        os.link(folder / "0.mp4", folder / f"{number}.mp4")
    return folder


def videos_a_second(inputs, output, workers, **options):
    """From when every worker is surely up until the first runs out of videos."""
    moments = {}
    summary = facesift.screen(
        inputs,
        output,
        workers=workers,
        on_progress=lambda now: moments.setdefault(now.screened, time.perf_counter()),
        **options,
    )
    assert summary.models[0].counts == {"scored": summary.found}
    steady = [count for count in moments if summary.found / 6 <= count <= summary.found - workers]
    return (steady[-1] - steady[0]) / (moments[steady[-1]] - moments[steady[0]])


def main(folder):
    shown = statistics.median(command_seconds("--help") for _ in range(5))
    print(f"facesift --help: {shown:.2f} s")
    cold = [command_seconds("screen", EXAMPLE, "-o", folder / f"cold-{n}") for n in range(3)]
    print(f"one video from a cold start, to the exit: {statistics.median(cold):.1f} s")
    real, trivial = copies(folder / "real", REAL_VIDEOS), copies(folder / "many", TRIVIAL_VIDEOS)
    one, two = (videos_a_second(real, folder / f"by-{n}", n) for n in (1, 2))
    print(f"two workers against one: {two / one:.2f} times")
    with patch.object(job_workers, "TaskHandler", trivial_handler):
        rate = videos_a_second(trivial, folder / "trivial", 2)
    print(f"the driver, with a trivial task: {rate:.0f} videos a second")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
