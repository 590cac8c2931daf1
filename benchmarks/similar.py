"""How often an edit finds its source, and a forgery is told from a plain edit of its original.

    python -m benchmarks.similar LABELS.csv VIDEOS FOLDER

It needs ffmpeg on the path, and shares its folder with benchmarks/verdicts.py.
"""

import argparse
import json
import sys
import timeit
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.accuracy import read_labels
from benchmarks.verdicts import encode, screened, shares
from facesift.core.records import Video
from facesift.results import schema
from facesift.results.catalog import Catalog
from facesift.results.footage import Footage, Hashes, radius_among
from facesift.results.labels import LabelLog
from facesift.results.queries import open_results
from facesift.web.pictures.cache import Cache
from facesift.web.pictures.locator import Locator
from facesift.web.pictures.viewer import Viewers
from facesift.web.similar import Finder

CAPTION = "drawtext=text='You will not believe this':fontsize=h/14:fontcolor=white:box=1"
CAPTION += ":boxcolor=black:x=(w-tw)/2:y=h*0.85"
SMALLER = r"scale=-2:min(ih\,540)"
EDITS = {  # a filter and a CRF
    "trim": (f"{SMALLER},trim=start=1.3:duration=3,setpts=PTS-STARTPTS", 26),
    "360p": ("scale=-2:360", 32),
    "caption": (f"{SMALLER},crop=trunc(iw*0.4)*2:trunc(ih*0.43)*2,{CAPTION}", 28),
    "mirror": (f"{SMALLER},hflip,pad=iw+120:ih+80:60:40", 28),
    "speed": (f"{SMALLER},setpts=PTS/1.25", 28),
}
EDITED_S = 5


def sought(name, clips, archive, finder, compared):
    """Each clip has its `row`, and the `sources` that it should find."""
    held = finder.footage.of(clip["row"] for clip in archive)
    own = finder.footage.of(clip["row"] for clip in clips)
    found, pairs = [], []
    for place, clip in enumerate(clips):
        near = held.near(own.of(place), radius_among(len(archive)))
        sources = [at for at in near if archive[at]["uri"] in clip["sources"]]
        strays = any(archive[at]["group"] != clip["group"] for at in near)
        found.append(("found" if sources else "missed") + " with other footage" * strays)
        if sources and place % compared == 0:
            at = min(sources, key=lambda each: near[each].distance)
            pairs.append((clip["row"], archive[at]["row"], near[at]))
    shares(name, found)
    with ThreadPoolExecutor(2) as threads:
        shares("  its face", threads.map(lambda pair: face_of(finder, *pair), pairs))


def face_of(finder, row, other, match):
    dated = (each | {"committed_at": each["committed_at"].isoformat()} for each in (row, other))
    return str(json.loads(finder.pair(*dated, match).result().data)["face"])


def time_by_size(query):
    """Among made-up hashes, as many for each video as this one has."""
    for videos in (1000, 1_000_000):
        records = np.tile(query, videos)
        records["bits"] = np.random.default_rng(0).integers(
            2**64, size=(len(records), 4), dtype="u8"
        )
        starts = np.arange(videos + 1, dtype=np.int32) * query.nbytes
        buffers = [None, pa.py_buffer(starts), pa.py_buffer(records.view(np.uint8))]
        hashes = Hashes(pa.table({"footage": pa.Array.from_buffers(pa.binary(), videos, buffers)}))
        seconds = min(timeit.repeat(partial(hashes.near, query, radius_among(videos)), number=1))
        print(f"a query among {videos:,}: {1000 * seconds:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("labels", "videos", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--compare-every", type=int, default=1, help="only every Nth pair's faces")
    given = parser.parse_args()
    folder = given.folder.resolve()
    clips = [row | {"uri": uri} for uri, row in read_labels(given.labels, given.videos).items()]
    firsts = {}
    for clip in clips:
        if clip["label"] == "real":
            firsts.setdefault(clip["group"], clip)
    reals = [*firsts.values()][::3]
    edits = {
        name: [encode(clip["uri"], folder / name, EDITED_S, *recipe) for clip in reals]
        for name, recipe in EDITS.items()
    }
    rows = screened([*(clip["uri"] for clip in clips), *chain(*edits.values())], folder)
    archive = [clip | {"row": rows[clip["uri"]]} for clip in clips]
    store = open_results(folder / "results")
    with closing(Viewers(2, 600)) as viewers:
        finder = Finder(
            *(Catalog(store), Footage(store), LabelLog(store), viewers, Cache(sys.maxsize)),
            Locator(store, schema.FACES_FOLDER, "result_id"),
            lambda row: Video(row["uri"], row["version"]),
        )
        for name, paths in edits.items():
            edited = [
                clip | {"row": rows[path], "sources": {clip["uri"]}}
                for clip, path in zip(reals, paths, strict=True)
            ]
            sought(name, edited, archive, finder, given.compare_every)
        for dataset in ("ffpp", "lipforcing"):
            own = [clip for clip in archive if clip["dataset"] == dataset]
            fakes = [
                clip
                | {
                    "sources": {
                        c["uri"] for c in own if (c["label"], c["group"]) == ("real", clip["group"])
                    }
                }
                for clip in own
                if clip["label"] == "fake"
            ]
            sought(
                dataset,
                [fake for fake in fakes if fake["sources"]],
                archive,
                finder,
                given.compare_every,
            )
        time_by_size(finder.footage.of([archive[0]["row"]]).of(0))


if __name__ == "__main__":
    main()
