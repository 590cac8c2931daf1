"""facesift beside the usual stack and FFmpeg's floor, on the same frames (Linux, x86-64).

Run from the repository's root: python -m benchmarks.speed
Stopped, it goes on from where it was. To measure afresh, delete runs.jsonl in its folder.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import accuracy
from benchmarks.footage import CASTS, LENGTHS, SIZES, Footage
from facesift.core.errors import VideoError
from facesift.core.settings import DEFAULT_FRAMES, Sampling, Settings
from facesift.faces.boxes import over_union
from facesift.media.reader import open_video

EVERY_FOOTAGE = [Footage(*each) for each in product(SIZES, LENGTHS, CASTS)]
USUAL_FOOTAGE = [
    *(Footage(size, "10 s", cast) for size, cast in product(("480p", "720p", "1080p"), CASTS)),
    Footage("4K", "10 s", "one face"),
    Footage("1080p", "3 min", "one face"),
]
LENGTH_CLASSES = {10.5: "up to 10 s", 60: "10 s to 1 min", 600: "1 to 10 min", np.inf: "longer"}
KEYFRAMES_FROM_S = 60  # in a shorter video, few frames have a keyframe of their own
TIMEOUT_S = 1800  # decord never returns from some files
SAME_FACE = 0.5  # intersection over union
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
STAGES = ("before", "model")
HEADINGS = (
    "videos",
    "facesift: before the model + in it, s",
    "baseline, s",
    "floor, s",
    "videos a core-hour",
    "times faster",
    "times the floor",
    "peak MB (baseline)",
    "face recall",
)


class Runs:
    """Each measurement is kept with the settings that made it."""

    def __init__(self, path, model):
        self._path, self._model = path, model
        path.touch()
        runs = map(json.loads, path.read_text().splitlines())
        self._kept = {json.dumps(run["job"]): run["result"] for run in runs}

    def of(self, video, contender, indices, sampling=Sampling.EVEN):
        """None if the contender fails on this video."""
        job = {
            "contender": contender,
            "path": str(video.resolve()),
            "bytes": video.stat().st_size,
            "model": self._model,
            "indices": indices,
        }
        if contender == "facesift":  # the others outlast a change of its method
            job |= json.loads(Settings(sampling=sampling).as_json())
        key = json.dumps(job)
        if key not in self._kept:
            print(f"{video}: {contender}, {sampling}", file=sys.stderr)
            self._kept[key] = run_apart(key)
            if self._kept[key]:
                with self._path.open("a") as file:
                    print(json.dumps({"job": job, "result": self._kept[key]}), file=file)
        return self._kept[key]


def run_apart(job):
    command = [sys.executable, "-m", "benchmarks.contenders"]
    how = {"env": os.environ | ONE_THREAD, "timeout": TIMEOUT_S, "text": True}
    try:
        return json.loads(subprocess.check_output(command, input=job, **how))
    except subprocess.SubprocessError as error:
        print(f"  left out: {error}", file=sys.stderr)
        return None


def race(runs, path, name=None):
    """By row's name, what each contender made of this video. They run one right after another."""
    try:
        with open_video(path) as video:
            indices, duration_s = video.spread(DEFAULT_FRAMES).tolist(), video.duration_s
            side = min(next(video.frames(1)).image.shape[:2])
    except VideoError as error:
        print(f"{path}: left out: {error}", file=sys.stderr)
        return {}
    length = next(text for limit, text in LENGTH_CLASSES.items() if duration_s <= limit)
    name = name or f"{side}p, {length}"
    even = {each: runs.of(path, each, indices) for each in ("floor", "facesift", "baseline")}
    rows = {name: even}
    if duration_s >= KEYFRAMES_FROM_S:
        moved = runs.of(path, "facesift", indices, Sampling.KEYFRAMES)
        rows[f"{name}, `--sampling keyframes`"] = even | {"facesift": moved, "moved": True}
    return rows if all(result for row in rows.values() for result in row.values()) else {}


def recall(races):
    """How many of the baseline's faces facesift found, and how many there are."""
    found = [
        (over_union(np.array(box), np.reshape(ours, (-1, 4))) > SAME_FACE).any()
        for each in races
        for ours, theirs in zip(each["facesift"]["boxes"], each["baseline"]["boxes"], strict=False)
        for box in theirs
    ]
    return f"{sum(found)}/{len(found)}"


def cells(name, races):
    ours, theirs, floor = (
        np.mean([[each[who]["seconds"].get(stage, 0) for stage in STAGES] for each in races], 0)
        for who in ("facesift", "baseline", "floor")
    )
    peaks = [max(each[who]["peak_mb"] for each in races) for who in ("facesift", "baseline")]
    moved = "moved" in races[0]
    return (
        name if len(races) == 1 else f"{name} ({len(races)} videos)",
        " + ".join(f"{seconds:.2f}" for seconds in ours),
        " + ".join(f"{seconds:.1f}" for seconds in theirs),
        "" if moved else f"{floor[0]:.2f}",
        f"{3600 / ours.sum():.0f}",
        f"{theirs.sum() / ours.sum():.1f}",
        "" if moved else f"{ours[0] / floor[0]:.2f}",
        "{:.0f} ({:.0f})".format(*peaks),
        "" if moved else recall(races),
    )


def print_accuracy(labels, folder, races):
    clips = accuracy.read_labels(labels, folder)
    for who in ("facesift", "baseline"):
        scored = [
            clips[path] | {"score": -1 if each[who]["score"] is None else each[who]["score"]}
            for path, each in races.items()
            if path in clips
        ]
        measured = accuracy.measure(scored)
        print(f"{who}: {measured['auc']:.3f}, {measured['summary']}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=Path, help="a folder of your own, in place of generated")
    parser.add_argument("--labels", type=Path, help="for AUC: the CSV that accuracy.py takes")
    parser.add_argument("--all", action="store_true", help="every size, length and cast; 7 GB")
    parser.add_argument("--model", default="sifter")
    parser.add_argument("--folder", type=Path, default=Path("runs/speed"), help="for its files")
    given = parser.parse_args()
    if (given.videos or given.labels) and not (given.videos and given.videos.is_dir()):
        parser.error("--videos must name a folder")

    given.folder.mkdir(parents=True, exist_ok=True)
    runs = Runs(given.folder / "runs.jsonl", given.model)
    if given.videos:
        videos = ((path, None) for path in sorted(given.videos.rglob("*")) if path.is_file())
    else:
        footage = EVERY_FOOTAGE if given.all else USUAL_FOOTAGE
        videos = ((each.make(given.folder), str(each)) for each in footage)
    rows, even = defaultdict(list), {}
    for path, name in videos:
        for row, results in race(runs, path, name).items():
            rows[row].append(results)
            even.setdefault(str(path.resolve()), results)
    if not rows:
        sys.exit("No video could be measured.")

    for line in (HEADINGS, ["---"] * len(HEADINGS), *map(cells, rows, rows.values())):
        print("|", " | ".join(line), "|")
    print(f"\nModel: {given.model}. Settings, unless a row says: {Settings().as_json()}")
    print(f"Face recall in all: {recall(even.values())}")
    if given.labels:
        print_accuracy(given.labels, given.videos, even)


if __name__ == "__main__":
    main()
