"""A watcher's memory over 2,000 uploads, and how soon it commits a lone one.

Run from the repository's root, with MinIO on the path: python -m benchmarks.watcher_memory
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import facesift
from tests.support.aws import Minio, Moto, Queue, isolate_from_aws
from tests.support.bundles import write_bundle
from tests.support.clips import write_clip
from tests.support.commands import running, wait_for
from tests.support.portraits import scene

UPLOADS, ROUND = 2000, 250
MOST_GROWTH = 1.05


def resident_mb(watcher):
    """Of the watcher itself, and of its worker."""
    driver = psutil.Process(watcher.pid)
    groups = [driver], driver.children()
    return [sum(each.memory_info().rss for each in group) / 1e6 for group in groups]


def main(folder, minio, moto):
    isolate_from_aws(minio.url)
    face = scene(160, 120, ("astronaut", 20, 0, 120))
    clip = write_clip(folder / "clip.mp4", [face] * 2).read_bytes()
    bucket, queue, readings = minio.new_bucket(), Queue(moto), []
    words = ["watch", queue.url, "-o", f"s3://{bucket}/out", "--workers", 1]

    def screen(keys):
        for key in keys:
            queue.send(minio.upload(bucket, f"{key}.mp4", clip))
        wait_for(lambda: queue.counts() == (0, 0), 900)

    with running(*words, "--model", write_bundle(folder / "m"), stderr=subprocess.DEVNULL) as job:
        for start in range(0, UPLOADS, ROUND):
            screen(range(start, start + ROUND))
            readings.append(resident_mb(job))
            print(f"{start + ROUND}: watcher %.0f MB, worker %.0f MB" % (*readings[-1],))
        started = time.perf_counter()
        screen(["lone"])
        print(f"a lone upload was committed in {time.perf_counter() - started:.1f} s")
        job.terminate()
        job.wait()
    statuses = facesift.read_results(f"s3://{bucket}/out")["status"].to_pylist()
    assert statuses == ["scored"] * (UPLOADS + 1)
    sys.exit(sum(readings[-1]) > MOST_GROWTH * sum(readings[0]))


if __name__ == "__main__":
    isolate_from_aws()
    with tempfile.TemporaryDirectory() as name, Minio(Path(name, "s3")) as s3, Moto() as sqs:
        main(Path(name), s3, sqs)
