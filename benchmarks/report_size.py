"""The report's size, and how long a browser takes to open it, as the results grow.

The listed rows are made up, with names that do not compress. The pictured videos are real files,
at the top of both rankings. Run from the repository's root: python -m benchmarks.report_size
"""

import os
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from facesift.core.records import Result, Status, Video
from facesift.inference.bundle import load_bundle
from facesift.storage.store import version_of
from tests.support.browser import start_browser
from tests.support.outputs import commit, facesift, screen_into

PICTURED = 100  # the most that the defaults take
OPENINGS = 5


def made_up(like, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        uri = f"/mnt/uploads/2026/{rng.integers(1, 13):02}/{rng.bytes(16).hex()}/original.mp4"
        video = Video(uri, f"{rng.integers(10**9)}-{rng.bytes(16).hex()}")
        score, duration_s = 0.9 * rng.beta(1.2, 6), rng.uniform(5, 900)
        start_s, end_s = np.sort(rng.uniform(0, duration_s, 2))
        scored = replace(
            like,
            score=score,
            peak_score=score + (0.9 - score) * rng.beta(1, 9),
            peak_start_s=start_s,
            peak_end_s=end_s,
            duration_s=duration_s,
            covered_s=duration_s * rng.random(),
            longest_gap_s=duration_s / 32,
            face_px=rng.uniform(32, 400),
            faces=like.faces[:1],
            sha256=rng.bytes(32).hex(),
        )
        faceless = Result(status=Status.NO_FACE, detail="no face of 60 px or more in 32 frames")
        yield video, scored if rng.random() < 0.9 else faceless


def write_results(folder, count):
    clip = shutil.copy("examples/forged.mp4", folder)
    (like,) = screen_into(folder / "one", [clip], "starter", frames=8)
    pictured = []
    for number in range(PICTURED):
        os.link(clip, path := folder / f"{number}.mp4")
        pictured.append((Video(str(path), version_of(path)), replace(like, sha256=f"{number:064}")))
    rows = [*pictured, *made_up(like, count - PICTURED)]
    return commit(folder / "results", load_bundle("starter").card, rows)


def browser_cpu_s(browser):
    family = psutil.Process(browser.driver.service.process.pid).children(recursive=True)
    return sum(sum(each.cpu_times()[:4]) for each in family)


def opening_s(browser, path):
    """By the clock, and in CPU time over all of the browser's processes."""
    with browser.page() as page:
        time.sleep(2)  # for the new tab to settle
        started = np.array([time.perf_counter(), browser_cpu_s(browser)])
        page.open(path, ready="body.ready")
        return [time.perf_counter(), browser_cpu_s(browser)] - started


if __name__ == "__main__":
    medians = []
    for count in (1000, 100_000):
        with tempfile.TemporaryDirectory() as name:
            results, report = write_results(Path(name), count), Path(name, "report.html")
            facesift("report", results, "--output", report, "--top", PICTURED)
            with start_browser() as browser:
                medians.append(np.median([opening_s(browser, report) for _ in range(OPENINGS)], 0))
            print(f"{count:7,} results: {report.stat().st_size / 1e6:.1f} MB", end=", ")
            print("opens in {:.2f} s ({:.2f} s of CPU)".format(*medians[-1]))
    print(f"opening, larger against smaller: {medians[1][1] / medians[0][1]:.1f} times the CPU")
