"""Opening a store of prepared crops and reading from it at random, as its index grows.

The index is real. To spare the disk, its entries all point into one small shard.
Run from the repository's root: python -m benchmarks.crop_store
"""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa

from facesift.inference.bundle import screening_crop
from facesift_train.data.crops import layout
from facesift_train.data.crops.shards import ShardWriter
from facesift_train.data.crops.store import CropStore
from facesift_train.files import publish_table, write_record
from tests.support.portraits import portrait

CROPS_PER_VIDEO = 100
READS = 500


def write_store(folder, count):
    for name in (layout.INDEX, layout.SHARDS):
        (folder / name).mkdir()
    shard, image = ShardWriter(folder), cv2.resize(portrait("hopper"), (384, 384))
    shard.begin_video()
    face = {"face": 0, "masked": layout.NO_MASK, "confidence": 1, "detail": 1, "points": [0] * 10}
    crops = [shard.append(image) | face | {"frame": frame} for frame in range(CROPS_PER_VIDEO)]
    rows = [
        {"key": str(n), "video": str(n), "status": "prepared", "shard": shard.name, "crops": crops}
        | {"label": n % 2, "split": "train", "group": str(n)}
        for n in range(count // CROPS_PER_VIDEO)
    ]
    publish_table(
        pa.Table.from_pylist(rows, layout.INDEX_SCHEMA), folder / layout.INDEX / "1.parquet"
    )
    publish_table(pa.Table.from_pylist(rows, layout.SAMPLES_SCHEMA), folder / layout.SAMPLES)
    about = layout.About(
        name="benchmark",
        credits=[],
        terms="",
        crop=screening_crop(),
        selection=layout.Selection(),
        finished=True,
    )
    write_record(folder / layout.ABOUT, about)


if __name__ == "__main__":
    reading = []
    for count in (10_000, 1_000_000):
        with tempfile.TemporaryDirectory() as name:
            write_store(Path(name), count)
            started = time.perf_counter()
            store = CropStore(Path(name))
            rows = store.for_training(1)
            opened = time.perf_counter()
            for row in np.random.default_rng(0).choice(rows, READS):
                store.picture(row)
            reading.append((time.perf_counter() - opened) / READS)
            print(f"{count:9,} crops: {opened - started:.2f} s to open", end=", ")
            print(f"{reading[-1] * 1e3:.1f} ms a read")
    print(f"a read, larger against smaller: {reading[1] / reading[0]:.2f}")
