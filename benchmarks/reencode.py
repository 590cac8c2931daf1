"""Labelled clips as a platform, a poor camera or another frame rate would leave them.

python -m benchmarks.reencode VIDEOS COPIES --crf 30
"""

import argparse
from fractions import Fraction
from itertools import pairwise, takewhile
from pathlib import Path

import av
import cv2
import numpy as np


def reencode(source, target, crf, change=None, seconds=None, height=None):
    """H.264. `change` takes the RGB frames and their rate, and returns others and theirs."""
    draft = target.with_suffix(".draft")
    with av.open(source) as old, av.open(draft, "w", "mp4") as new:
        video = old.streams.video[0]
        rate, scale = video.average_rate, min(1, (height or video.height) / video.height)
        size = [2 * round(side * scale / 2) for side in (video.width, video.height)]
        frames = takewhile(lambda frame: not seconds or frame.time < seconds, old.decode(video))
        if change:
            images = [f.to_ndarray(width=size[0], height=size[1], format="rgb24") for f in frames]
            images, rate = change(images, rate, np.random.default_rng(0))
            frames = (av.VideoFrame.from_ndarray(image, "rgb24") for image in images)
        stream = new.add_stream("libx264", rate, {"crf": str(crf), "preset": "veryfast"})
        stream.width, stream.height, stream.thread_count = *size, 1
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base, frame.pict_type = number, 1 / Fraction(rate), 0
            new.mux(stream.encode(frame))
        new.mux(stream.encode(None))
    draft.rename(target)


def shake(images, rate, rng):
    """A hand-held camera: it wanders, and trembles by about two pixels a frame."""
    place, shaken = np.zeros(3), []
    for image in images:
        place = 0.9 * place + rng.normal(0, [2, 2, 0.15])
        matrix = cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), place[2], 1)
        matrix[:, 2] += place[:2]
        shaken.append(
            cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
        )
    return shaken, rate


def exposure(images, rate, rng):
    """It swings by a fifth each second, and by 1% from frame to frame."""
    gains = 1 + 0.2 * np.sin(2 * np.pi * np.arange(len(images)) / float(rate))
    gains += rng.normal(0, 0.01, len(images))
    return [
        cv2.convertScaleAbs(image, alpha=g) for image, g in zip(images, gains, strict=True)
    ], rate


def grain(images, rate, rng):
    noise = rng.normal(0, 6, (len(images[0]) + 256, images[0].shape[1], 1)).astype(np.int16)
    tops = rng.permutation(256)
    grainy = (image + noise[tops[at % 256] :][: len(image)] for at, image in enumerate(images))
    return [np.clip(image, 0, 255).astype(np.uint8) for image in grainy], rate


def repeats(images, rate, rng):
    """A stuttering call: a third of the frames show the one before."""
    shown = np.maximum.accumulate(np.arange(len(images)) * (rng.random(len(images)) > 1 / 3))
    return [images[at] for at in shown], rate


def slow(images, rate, _rng):
    """15 frames a second."""
    return [images[int(at)] for at in np.arange(0, len(images), float(rate) / 15)], 15


def fast(images, rate, _rng):
    """60 frames a second. The new ones are blends of their neighbours."""
    pairs, times = list(pairwise(images)), np.arange(0, len(images) - 1, float(rate) / 60)
    return [
        cv2.addWeighted(pairs[int(t)][0], 1 - t % 1, pairs[int(t)][1], t % 1, 0) for t in times
    ], 60


CHANGES = {
    "nothing": lambda images, rate, _rng: (images, rate),
    "shake": shake,
    "exposure": exposure,
    "grain": grain,
    "repeated frames": repeats,
    "15 fps": slow,
    "60 fps": fast,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("copies", type=Path)
    parser.add_argument("--crf", type=int, default=30)
    given = parser.parse_args()
    for source in sorted(given.videos.rglob("*.mp4")):
        target = given.copies / source.relative_to(given.videos)
        target.parent.mkdir(parents=True, exist_ok=True)
        if not target.exists():
            reencode(source, target, given.crf)


if __name__ == "__main__":
    main()
