"""The time and memory of `facesift results --top 10` on a million rows (Linux only).

The rows are made up, in files of the size that `compact` leaves.
Run from the repository's root: python -m benchmarks.results_memory
"""

import multiprocessing
import os
import subprocess
import tempfile
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa

from facesift.results import schema
from facesift.results.parts import read_table, write_part
from facesift.storage.store import open_store
from tests.support.commands import BIN
from tests.support.outputs import write_scores

FILES, ROWS_PER_FILE = 20, 50_000


def write_rows(folder):
    store, rng = open_store(write_scores(folder, {"/a.mp4": 0.5})), np.random.default_rng(0)
    (one,) = read_table(store, schema.VIDEOS_FOLDER, schema.VIDEOS)
    alike = one.take(np.zeros(ROWS_PER_FILE, int))
    for _ in range(FILES):
        ids = [uuid.uuid4().hex for _ in range(ROWS_PER_FILE)]
        columns = dict(zip(alike.column_names, alike.columns, strict=True)) | {
            "result_id": ids,
            "uri": [f"s3://archive/uploads/2026/{each}/original.mp4" for each in ids],
            "version": [f"{rng.integers(10**7)}-{uuid.uuid4().hex}" for _ in ids],
            "sha256": [rng.bytes(32).hex() for _ in ids],
            "score": rng.random(ROWS_PER_FILE),
        }
        write_part(store, schema.VIDEOS_FOLDER, datetime.now(UTC), pa.table(columns, schema.VIDEOS))


def main():
    with tempfile.TemporaryDirectory() as folder:
        # Elsewhere, because a child's peak starts from its parent's size.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write_rows, [Path(folder)])
        started = time.perf_counter()
        command = subprocess.Popen([BIN / "facesift", "results", folder, "--top", "10"])
        _, status, usage = os.wait4(command.pid, 0)
        assert status == 0
        print(
            f"{time.perf_counter() - started:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of "
            f"CPU, {usage.ru_maxrss * 1024 / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()
