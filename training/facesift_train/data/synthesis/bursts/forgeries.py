"""The small errors of a generator that draws each frame on its own."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from facesift.core.settings import CROP
from facesift.faces.crop import TEMPLATE
from facesift_train.data.synthesis import masks
from facesift_train.data.synthesis.bursts.footage import Frames, animated, path_of
from facesift_train.data.synthesis.canvas import (
    Canvas,
    Pixels,
    Rng,
    blur,
    grid,
    log_uniform,
    mix,
    remap,
    resize,
    sharpen,
    smooth_noise,
)


class Forgery(NamedTuple):
    frames: Frames
    mask: Pixels


def forge(real: Frames, rng: Rng) -> Forgery:
    side = len(real[0])
    canvas, roll = Canvas(real[0], TEMPLATE * side / CROP.size), rng.random()
    if roll < 0.45:
        mask, is_noiseless = masks.face_mask(canvas, rng), rng.random() < 0.55
    elif roll < 0.85:
        mask, is_noiseless = masks.mouth_mask(canvas, rng), rng.random() < 0.7
    else:
        mask, is_noiseless = _head_or_all(side, rng), rng.random() < 0.8
    mask = masks.feather(mask, rng)
    drawn = _softened(_without_noise(real, rng) if is_noiseless else real, rng)
    chosen = rng.random(len(_ERRORS)) < list(_ERRORS.values())
    chosen[-1] |= not chosen.any()
    for error, is_made in zip(_ERRORS, chosen, strict=True):
        drawn = error(drawn, rng) if is_made else drawn
    tremor = int(rng.random() < 0.4)  # of the mask, in pixels
    places = (np.roll(mask, rng.integers(-tremor, tremor + 1, 2), (0, 1)) for _ in real)
    return Forgery(list(map(mix, real, drawn, places)), mask)


def _head_or_all(side: int, rng: Rng) -> Pixels:
    x, y = grid(side)
    reach = 0.4 if rng.random() < 0.5 else np.inf
    return (np.hypot(x / side - 0.5, (y / side - 0.55) / 1.2) < reach).astype(np.float32)


def _without_noise(frames: Frames, rng: Rng) -> Frames:
    """A generator takes its detail from one picture, and so has none of the camera's noise."""
    moved = animated(frames[0], path_of(frames, rng.uniform(0.5, 2.5)))
    sigma = len(frames[0]) * log_uniform(rng, 0.006, 0.03)
    return [still + blur(frame - still, sigma) for frame, still in zip(frames, moved, strict=True)]


def _softened(frames: Frames, rng: Rng) -> Frames:
    side = len(frames[0])
    if small := int(side * rng.uniform(0.35, 0.9)) * (rng.random() < 0.5):
        frames = [resize(resize(frame, small), side, cv2.INTER_CUBIC) for frame in frames]
    if amount := rng.uniform(0.2, 1.2) * (rng.random() < 0.35):
        frames = [sharpen(frame, side / 170, amount) for frame in frames]
    return frames


def _wandering(count: int, draw: Callable[[], Pixels], rng: Rng) -> Frames:
    """An error for each frame. Some generators repeat part of the last frame's."""
    memory, errors = float(rng.choice([0, 0, 0.5, 0.8])), [draw()]
    for _ in range(count - 1):
        errors.append(memory * errors[-1] + (1 - memory**2) ** 0.5 * draw())
    return errors


def _misplaced(frames: Frames, rng: Rng) -> Frames:
    """As when the points that a face is pasted back by wobble."""
    side = len(frames[0])
    (x, y), size = grid(side), side * log_uniform(rng, 0.0004, 0.003)
    errors = _wandering(len(frames), lambda: rng.normal(0, size, 4).astype(np.float32), rng)
    u, v = 3 * (x / side - 0.5), 3 * (y / side - 0.6)
    return [
        remap(frame, x + across + wider * u, y + down + taller * v)
        for frame, (across, down, wider, taller) in zip(frames, errors, strict=True)
    ]


def _misshapen(frames: Frames, rng: Rng) -> Frames:
    side, cells = len(frames[0]), int(rng.integers(5, 20))
    (x, y), size = grid(side), side * log_uniform(rng, 0.0004, 0.003)
    errors = _wandering(len(frames), lambda: size * smooth_noise(rng, side, cells, 2), rng)
    return [remap(f, x + e[..., 0], y + e[..., 1]) for f, e in zip(frames, errors, strict=True)]


def _mislit(frames: Frames, rng: Rng) -> Frames:
    size = log_uniform(rng, 0.002, 0.016)
    errors = _wandering(len(frames), lambda: size * rng.normal(rng.normal(), 0.4, 3), rng)
    return [cv2.transform(f, np.diag(1 + e)) for f, e in zip(frames, errors, strict=True)]


def _blotched(frames: Frames, rng: Rng) -> Frames:
    """Patches of brightness and tint, which may keep to the lips, the eyes and other edges."""
    side, cells = len(frames[0]), int(log_uniform(rng, 8, 50))
    size, at_edges = log_uniform(rng, 0.004, 0.027), rng.random() ** 0.5
    # A generator errs most where it has most to draw: at edges, or where things change.
    greys = np.array([frame[..., 1] for frame in frames])
    by_change = rng.random() < 0.5
    edges = blur(
        greys.std(0) if by_change else np.abs(greys[0] - blur(greys[0], side / 128)), side / 80
    )
    sizes = (size * (1 - at_edges + at_edges * edges / (edges.mean() + 0.1)))[..., None]

    colourful = rng.uniform(0.2, 0.9)

    def patches() -> Pixels:
        coarse = rng.normal(rng.normal(size=(cells, cells, 1)), colourful, (cells, cells, 3))
        return resize(coarse.astype(np.float32), side, cv2.INTER_CUBIC)

    errors = _wandering(len(frames), patches, rng)
    return [f * (1 + sizes * e) for f, e in zip(frames, errors, strict=True)]


_ERRORS = {_misplaced: 0.35, _misshapen: 0.45, _mislit: 0.45, _blotched: 0.7}  # and their odds
