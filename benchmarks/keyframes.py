"""What `--sampling keyframes` does to scores: each keyframe against the frame just after it.

Run from the repository's root: python -m benchmarks.keyframes LABELS VIDEOS
"""

import argparse
from pathlib import Path

import av
import numpy as np

from benchmarks import accuracy
from facesift.analysis.aggregation import video_score
from facesift.core.settings import Settings
from facesift.faces.crop import crop_face
from facesift.faces.finder import FaceFinder
from facesift.inference.bundle import load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift.media.reader import open_video

DELAYS_S = {"keyframes": 0, "0.5 s later": 0.5}


def keyframe_times(path):
    with av.open(path) as container:
        keys = [float(p.pts * p.time_base) for p in container.demux(video=0) if p.is_keyframe]
    return np.subtract(keys, keys[0])


def score_at(path, times, finder, scorer):
    frames = []
    with open_video(path) as video:
        for frame in video.frames_near(times):
            smallest = Settings().min_face_in(*frame.image.shape[1::-1])
            if faces := finder.find(frame.image, smallest):
                crops = np.array([crop_face(frame.image, face.points) for face in faces])
                frames.append(scorer.score(crops).tolist())
    return video_score(frames) if frames else -1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="the CSV that accuracy.py takes")
    parser.add_argument("videos", type=Path, help="the folder that its paths are under")
    parser.add_argument("--model", default="sifter")
    given = parser.parse_args()
    clips = accuracy.read_labels(given.labels, given.videos)
    tools = FaceFinder(), InProcessScorer(load_bundle(given.model))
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
