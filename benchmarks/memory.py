"""A worker's peak memory on a 4K video, and on one ten times as long (Linux only).

Run from the repository's root: python -m benchmarks.memory
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import facesift
from tests.support.clips import RATE, repeat, write_clip
from tests.support.portraits import scene

SECONDS = 4
LIMIT_MB = 1000


def write_4k(path):
    image = scene(3840, 2160, ("astronaut", 300, 200, 1600), ("hopper", 2300, 500, 1100))
    images = (np.roll(image, 2 * index, axis=1) for index in range(SECONDS * RATE))
    return write_clip(path, images, options={"preset": "superfast", "g": "50", "refs": "4"})


def worker_peak_mb(video, output):
    """The kernel's high-water mark of resident memory, in the job's largest child process."""
    command = [sys.executable, "-m", "facesift", "screen", video, "-o", output, "--workers", "1"]
    job = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peaks = []
    while job.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):
            for process in job.children(recursive=True):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peaks.append(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6)
        time.sleep(0.1)
    (row,) = facesift.read_results(output).to_pylist()
    assert (row["status"], row["faces_found"]) == ("scored", 64), row
    return max(peaks)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        short = write_4k(folder / "short.mp4")
        videos = {SECONDS: short, 10 * SECONDS: repeat(short, folder / "long.mp4", 10)}
        peaks = {length: worker_peak_mb(v, folder / str(length)) for length, v in videos.items()}
    for length, peak in peaks.items():
        print(f"3840x2160 H.264, {length} s: {peak:.0f} MB")
    print(f"ratio: {peaks[10 * SECONDS] / peaks[SECONDS]:.2f}")
    sys.exit(max(peaks.values()) >= LIMIT_MB)
