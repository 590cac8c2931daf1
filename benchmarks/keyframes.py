"""What `--sampling keyframes` does to scores: each keyframe against the frame just after it.

Run from the repository's root: python -m benchmarks.keyframes LABELS VIDEOS
"""

import argparse
from itertools import repeat
from pathlib import Path

import av
import numpy as np

from benchmarks import accuracy
from facesift.analysis.scores import video_score
from facesift.core.settings import Settings
from facesift.faces.extraction import FaceExtractor
from facesift.faces.tracks import Tracker
from facesift.inference.bundle import load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift.media.reader import open_video

DELAYS_S = {"keyframes": 0, "0.5 s later": 0.5}


def keyframe_times(path):
    with av.open(path) as container:
        keys = [float(p.pts * p.time_base) for p in container.demux(video=0) if p.is_keyframe]
    return np.subtract(keys, keys[0])


def score_at(path, times, extractor, scorer):
    faces, tracker = [], Tracker()
    with open_video(path) as video:
        for seen in map(extractor.for_video(), video.frames_near(times)):
            tracks = tracker.link(seen.boxes, [cutout.thumbnail() for cutout in seen.cutouts])
            if tracks:
                faces += zip(repeat(seen.time_s), tracks, scorer.score(seen.crops), strict=False)
    return video_score(*map(np.array, zip(*faces, strict=True))) if faces else -1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="the CSV that accuracy.py takes")
    parser.add_argument("videos", type=Path, help="the folder that its paths are under")
    parser.add_argument("--model", default="sifter")
    given = parser.parse_args()
    clips = accuracy.read_labels(given.labels, given.videos)
    tools = FaceExtractor(Settings()), InProcessScorer(load_bundle(given.model))
    columns = []
    for name, delay_s in DELAYS_S.items():
        scores = [score_at(path, keyframe_times(path) + delay_s, *tools) for path in clips]
        rows = [row | {"score": score} for row, score in zip(clips.values(), scores, strict=True)]
        measured = accuracy.measure(rows)
        print(f"{name}: {measured['auc']:.3f}, {measured['summary']}")
        columns.append(scores)
    shifts = np.subtract(*columns)[np.min(columns, axis=0) >= 0]
    error = 1.96 * shifts.std(ddof=1) / np.sqrt(len(shifts))
    print(f"keyframes move a clip's score by {shifts.mean():+.3f} ± {error:.3f} on average")


if __name__ == "__main__":
    main()
