"""Whether `score` is fair to crowds, on video calls tiled from labelled clips.

Run from the repository's root: python -m benchmarks.calls LABELS VIDEOS
A tile is the part of a clip around its face, at the clip's own scale unless --face-px is given.
A lone video is a call of one, so that both have been encoded as often.
"""

import argparse
import math
import tempfile
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import accuracy
from facesift.analysis.analyze import analyze
from facesift.core.settings import Settings
from facesift.faces.extraction import FaceExtractor
from facesift.inference.bundle import DEFAULT_MODEL, load_bundle
from facesift.inference.in_process import LocalModel
from facesift.inference.scorer import open_scorers
from facesift.media.reader import open_video
from tests.support.clips import write_clip

TILE_IN_FACES = 2
STEP_S = 0.5
ENCODING = {"preset": "ultrafast", "qp": "12"}  # next to no loss: this tests the ranking


class Calls:
    def __init__(self, model, frames, face_px, folder):
        self._extractor = FaceExtractor(Settings(frames=frames))
        self._scorers = {model: open_scorers(LocalModel(load_bundle(model)))}
        self._times, self._face_px = np.arange(frames) * STEP_S, face_px
        self._path = folder / "call.mp4"
        self.tile = cache(self._tile)

    def _tile(self, path):
        """[frames, side, side, 3], or None unless the clip opens on one face."""
        with open_video(path) as video:
            frames = list(video.frames_near(self._times))
        faces = self._extractor.for_video()(frames[0]).faces
        if len(faces) != 1 or len(frames) < len(self._times):
            return None
        side = round(TILE_IN_FACES * faces[0].side)
        centre = np.rint(faces[0].box.reshape(2, 2).mean(axis=0)) + (side - 1) % 2 / 2
        cuts = [cv2.getRectSubPix(frame.image, (side, side), centre.tolist()) for frame in frames]
        size = (TILE_IN_FACES * self._face_px if self._face_px else side,) * 2
        return np.array([cv2.resize(cut, size, interpolation=cv2.INTER_AREA) for cut in cuts])

    def score(self, paths):
        tiles = [self.tile(path) for path in paths]
        cell = math.ceil(max(tile.shape[1] for tile in tiles) / 16) * 16
        columns = math.ceil(math.sqrt(len(tiles)))
        shape = len(self._times), math.ceil(len(tiles) / columns) * cell, columns * cell, 3
        images = np.full(shape, 40, np.uint8)
        for place, tile in enumerate(tiles):
            top, left = np.multiply(divmod(place, columns), cell)
            images[:, top : top + tile.shape[1], left : left + tile.shape[2]] = tile
        with write_clip(self._path, images, rate=2, options=ENCODING).open("rb") as file:
            (result,) = analyze(file, self._extractor, self._scorers).values()
        return result.score or 0


def outranks(these, those):
    return roc_auc_score([1] * len(these) + [0] * len(those), [*these, *those])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="the CSV that accuracy.py takes")
    parser.add_argument("videos", type=Path, help="the folder that its paths are under")
    parser.add_argument("--sets", nargs="+", default=["ffpp", "lipforcing"])
    parser.add_argument("--people", nargs="+", type=int, default=[4, 9])
    parser.add_argument("--calls", type=int, default=40, help="of each kind")
    parser.add_argument("--frames", type=int, default=5)
    parser.add_argument("--face-px", type=int, help="scale every face to this size")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    given = parser.parse_args()
    clips = accuracy.read_labels(given.labels, given.videos)

    print("| set | people | a real call outranks a lone real video | forged outranks real |")
    print("|---|---|---|---|")
    for name in given.sets:
        with tempfile.TemporaryDirectory() as folder:
            calls = Calls(given.model, given.frames, given.face_px, Path(folder))
            rng = np.random.default_rng(0)
            real, forged = [], []
            for path in rng.permutation([p for p, row in clips.items() if row["dataset"] == name]):
                kind = real if clips[path]["label"] == "real" else forged
                if len(kind) < given.calls and calls.tile(path) is not None:
                    kind.append(path)
            lone = [calls.score([path]) for path in real]
            for people in given.people:
                casts = [rng.choice(real, people, replace=False) for _ in range(given.calls)]
                honest = [calls.score(cast) for cast in casts]
                pairs = zip(forged, casts, strict=False)
                tampered = [calls.score([fake, *cast[1:]]) for fake, cast in pairs]
                shares = f"{outranks(honest, lone):.0%} | {outranks(tampered, honest):.0%}"
                print(f"| {name} | {people} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
