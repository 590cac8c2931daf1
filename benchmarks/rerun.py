"""How long a rerun takes to decide what is left, and in how much memory (Linux only).

Run from the repository's root, with MinIO on the path: python -m benchmarks.rerun [ROWS...]

The finished rows are real files on MinIO, a hundred in each. The inputs are made up as the rerun
goes, since a million objects would take an hour to upload; the speed of a real listing is measured
on the part files. No job wrote them, so the first rerun finds no index and writes it. A job keeps
the index up as it commits, so the second rerun is the usual case.
"""

import hashlib
import multiprocessing
import resource
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa

from facesift.core.records import Video
from facesift.core.retry import Retry
from facesift.core.settings import Settings
from facesift.inference.bundle import DEFAULT_MODEL, load_bundle
from facesift.jobs.job import open_job
from facesift.jobs.options import JobOptions
from facesift.results import schema
from facesift.results.parts import write_part
from facesift.sources.listing import Backlog, Listing
from facesift.storage.prefetch import prefetched
from facesift.storage.s3 import S3
from facesift.storage.store import open_store
from tests.support.aws import Minio, isolate_from_aws

SIZES = (100_000, 1_000_000)
ROWS_PER_PART = 100


def video(number):
    name = uuid.UUID(int=number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128)
    return Video(f"s3://archive/uploads/2026/{name}/original.mp4", f"{number}-{name.hex}")


def write_parts(store, parts):
    card, settings = load_bundle(DEFAULT_MODEL).card, Settings()
    alike = {"model": card.name, "model_hash": card.sha256, "settings_id": settings.id}
    alike |= {
        "settings": settings.as_json(),
        "status": "scored",
        "partial": False,
        "timeout_s": 600,
    }

    def write(part):
        stamp = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=5 * part)
        rows = [
            alike
            | vars(video(n))
            | {"result_id": uuid.uuid4().hex, "score": n * 0.618034 % 1}
            | {"sha256": hashlib.sha256(b"%d" % n).hexdigest()}
            for n in range(part * ROWS_PER_PART, (part + 1) * ROWS_PER_PART)
        ]
        table = pa.Table.from_pylist([r | {"committed_at": stamp} for r in rows], schema.VIDEOS)
        write_part(store, schema.VIDEOS_FOLDER, stamp, table)

    for _ in prefetched(write, parts):
        pass


def rerun(dest, rows):
    """In a fresh process. Returns seconds, CPU seconds and peak megabytes."""
    started, cpu = time.perf_counter(), time.process_time()
    with open_job(dest, JobOptions()) as job, closing(Backlog(map(video, range(rows)))) as backlog:
        while not backlog.exhausted:
            if found := backlog.take(1):
                job.submit(found)
        assert job.summary.skipped == rows
        assert job.ledger.models_left(video(rows))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return time.perf_counter() - started, time.process_time() - cpu, peak_mb


def main(sizes):
    with tempfile.TemporaryDirectory() as folder, Minio(Path(folder)) as minio:
        isolate_from_aws(minio.url)
        for rows in sizes:
            bucket, parts = minio.new_bucket(), rows // ROWS_PER_PART
            write_parts(open_store(f"s3://{bucket}"), range(parts))
            for case in ("with no index", "with the index"):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                    seconds, cpu_s, peak_mb = fresh.submit(rerun, f"s3://{bucket}", rows).result()
                print(
                    f"{rows:,} rows in {parts:,} files, {case}: {seconds:.1f} s "
                    f"({cpu_s:.1f} s of CPU), {peak_mb:.0f} MB"
                )
        listing, started = Listing([f"s3://{bucket}/"], [], S3(Retry())), time.perf_counter()
        count = len(list(listing)) + listing.passed_over.total()
        print(f"listing: {count / (time.perf_counter() - started):,.0f} objects a second")


if __name__ == "__main__":
    isolate_from_aws()
    main([int(rows) for rows in sys.argv[1:]] or SIZES)
