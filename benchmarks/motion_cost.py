"""How much motion adds to a video's CPU time: python -m benchmarks.motion_cost VIDEO..."""

import sys
import time
from collections import defaultdict

import numpy as np

from facesift.analysis.analyze import analyze
from facesift.core.settings import Settings
from facesift.faces.extraction import FaceExtractor
from facesift.inference.bundle import DEFAULT_MODEL
from facesift.inference.choice import choose_models
from facesift.inference.inputs import FACES
from facesift.inference.scorer import open_scorers


def main(paths):
    extractor, both = FaceExtractor(Settings()), open_scorers(choose_models([DEFAULT_MODEL])[0])
    seconds = defaultdict(list)
    for path in paths:
        spent = []
        for scorers in ({FACES: both[FACES]}, both) * 2:
            started = time.process_time()
            with open(path, "rb") as file:
                (result,) = analyze(file, extractor, {"": scorers}).values()
            spent.append(time.process_time() - started)
        length = "under 5 s" if result.duration_s < 5 else "5 s or more"
        size = min(
            each for each in (480, 720, 1080, 8192) if min(result.width, result.height) <= each
        )
        for name in (f"up to {size}p, {length}", "all"):
            seconds[name].append(np.reshape(spent, (2, 2)).min(axis=0))
    for name, each in sorted(seconds.items()):
        without, with_motion = np.mean(each, axis=0)
        print(f"{name} ({len(each)}): {without:.2f} s, and {with_motion / without - 1:.0%} more")


if __name__ == "__main__":
    main(sys.argv[1:])
