"""Long 1080p videos at the default settings, beside FFmpeg decoding the same frames.

python -m benchmarks.long_video
"""

import json
from pathlib import Path

import numpy as np

from benchmarks.footage import RATE, Footage
from benchmarks.speed import run_apart
from facesift.core.settings import BURST_FRAMES, DEFAULT_GAP_S
from facesift.media.reader import open_video

if __name__ == "__main__":
    (folder := Path("runs/speed")).mkdir(parents=True, exist_ok=True)
    for length in ("3 min", "1 hour"):
        with open_video(path := Footage("1080p", length, "one face").make(folder)) as video:
            sampled = video.spread(round(len(video) / RATE / DEFAULT_GAP_S))
        indices = (sampled[:, None] + np.arange(BURST_FRAMES)).ravel().tolist()
        job = {"path": str(path), "model": "sifter", "sampling": "even", "indices": indices}
        ours, floor = (run_apart(json.dumps(job | {"contender": c})) for c in ("facesift", "floor"))
        seconds = [sum(each["seconds"].values()) for each in (ours, floor)]
        print(
            f"{length}: {seconds[0]:.1f} s, {seconds[0] / seconds[1]:.2f} times the floor,", end=" "
        )
        print(f"{ours['peak_mb']:.0f} MB")
