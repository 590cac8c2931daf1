"""A real burst and its forgery, published alike, as the motion model's input."""

import numpy as np

from facesift.core.records import Image
from facesift.evidence.motion.maps import CELLS, motion_maps
from facesift_train.data.synthesis.bursts.footage import Footage, Frames
from facesift_train.data.synthesis.bursts.forgeries import forge
from facesift_train.data.synthesis.camera import through_h264
from facesift_train.data.synthesis.canvas import (
    Rng,
    blur,
    grid,
    log_uniform,
    remap,
    resize,
    sharpen,
    to_bytes,
)
from facesift_train.data.synthesis.stock import Piece


def draw_twins(footage: Footage, rng: Rng) -> Piece:
    """The `maps` of the real burst and the forged one, and the `mask` of the forgery."""
    real = footage.draw(rng)
    fake, mask = forge(real, rng)
    seed = rng.integers(2**32)
    # Each is encoded alone. Side by side, their places on the codec's grid would tell them apart.
    maps = [motion_maps(publish(each, np.random.default_rng(seed))) for each in (real, fake)]
    return {"maps": np.array(maps, np.float16), "mask": resize(mask, CELLS).astype(np.float16)}


def publish(frames: Frames, rng: Rng) -> list[Image]:
    """Shake, exposure, grain and a codec, none of which is a sign of forgery."""
    side, count = len(frames[0]), len(frames)
    if rng.random() < 0.45:
        (x, y), size = grid(side), log_uniform(rng, 0.05, 1.5)
        path = np.cumsum(rng.normal(rng.normal(0, size, 2), 0.7 * size, (count, 2)), axis=0)
        path = (path - path[count // 2]).tolist()
        frames = [remap(f, x + a, y + d) for f, (a, d) in zip(frames, path, strict=True)]
    light = rng.uniform(0.25, 0.8) if rng.random() < 0.25 else rng.uniform(0.85, 1.15)
    gains = [light] * count
    if rng.random() < 0.3:
        drift, flutter = rng.normal(0, 0.015), log_uniform(rng, 0.001, 0.012)
        gains = (light * (1 + drift * np.arange(count) + rng.normal(0, flutter, count))).tolist()
    if amount := rng.uniform(0.2, 1.2) * (rng.random() < 0.4):
        frames = [sharpen(frame, 1.2, amount) for frame in frames]
    if rng.random() < 0.35:
        strength, sigma = log_uniform(rng, 0.5, 6), rng.uniform(0.3, 1.2)
        grains = (blur(rng.standard_normal((side, side), np.float32), sigma) for _ in frames)
        frames = [
            f + (g * (strength / g.std()))[..., None] for f, g in zip(frames, grains, strict=True)
        ]
    # A large face is coded in many more blocks than a small one.
    size = 2 * int(log_uniform(rng, 44, 160))
    images = [to_bytes(resize(f * gain, size)) for f, gain in zip(frames, gains, strict=True)]
    # Few bursts of a real video begin at a keyframe.
    lead = images[int(rng.integers(4)) : 0 : -1]
    quality = rng.triangular(13, 22, 34)
    coded = through_h264(lead + images, crf=f"{quality:.1f}", bf=str(rng.choice([0, 3, 3])))
    return coded[len(lead) :]
