"""What forgery tools do to the face that they paste in."""

import cv2
import numpy as np

from facesift_train.data.synthesis.canvas import (
    Canvas,
    Pixels,
    Rng,
    blur,
    grid,
    remap,
    resize,
    sharpen,
    smooth_noise,
    to_bytes,
)

_SHRINKING = (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_NEAREST)


def displace(canvas: Canvas, rng: Rng) -> Pixels:
    """The slight misfit of a face pasted back by imperfect landmarks."""
    side, eyes = canvas.side, canvas.eyes_px
    x, y = grid(side)
    across, down = canvas.points.mean(axis=0).tolist()
    bend = smooth_noise(rng, side, int(rng.integers(4, 10)), 2) * (eyes * rng.uniform(0.004, 0.028))
    wider, taller = rng.uniform(-0.04, 0.04, 2).tolist()
    right, lower = (rng.uniform(-0.045, 0.045, 2) * eyes).tolist()
    x = x + (x - across) * wider + right + bend[..., 0]
    y = y + (y - down) * taller + lower + bend[..., 1]
    return remap(canvas.pixels, x, y, rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))


def resample(pixels: Pixels, rng: Rng) -> Pixels:
    side = len(pixels)
    size = round(side * rng.uniform(0.3, 0.8))
    small = cv2.resize(pixels, (size, size), interpolation=rng.choice(_SHRINKING))
    return resize(small, side, rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))


def restore(pixels: Pixels, rng: Rng) -> Pixels:
    """Waxy skin and crisp edges, as face enhancers leave them."""
    smooth = cv2.bilateralFilter(pixels, 5, rng.uniform(5, 30), 3)
    return sharpen(smooth, rng.uniform(0.7, 2), rng.uniform(0.3, 1.3))


def recolour(pixels: Pixels, strength: float, rng: Rng) -> Pixels:
    gains = 1 + strength * (rng.normal(0, 0.045) + rng.normal(0, 0.02, 3))
    saturation = 1 + strength * rng.normal(0, 0.1)
    colours = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
    mean, contrast = float(pixels[::4, ::4].mean()), 1 + strength * rng.normal(0, 0.07)
    shifted: Pixels = cv2.transform(pixels, colours * contrast) + mean * (1 - contrast)
    return shifted


def match_colour(source: Pixels, target: Pixels, region: Pixels, rng: Rng) -> Pixels:
    """As forgers do it: by mean and spread, and often by local light too."""
    inside = to_bytes(region)
    (mean, spread), (wanted_mean, wanted_spread) = (
        (part.ravel().astype(np.float32) for part in cv2.meanStdDev(each, mask=inside))
        for each in (source, target)
    )
    gains = np.clip(wanted_spread / (spread + 1), 0.5, 1.5)
    source = np.asarray((source - mean) * gains + wanted_mean)
    if rng.random() < 0.2:
        return source
    lit: Pixels = source + resize(
        blur(resize(target - source, 48), rng.uniform(1.5, 5)), len(source)
    )
    return lit


def match_sharpness(source: Pixels, target: Pixels, rng: Rng) -> Pixels:
    """About as sharp or sharper, so that a forgery is not known by being the softer picture."""
    fine, wanted = (each - blur(each, 1) for each in (source, target))
    gain = rng.uniform(0.85, 1.3) * wanted.std() / (fine.std() + 1e-3)
    matched: Pixels = source + fine * float(np.clip(gain - 1, -0.5, 1.5))
    return matched


def align(donor: Canvas, target: Canvas) -> Pixels:
    """Warp the donor so that its five points land on the target's."""
    donor = donor.resized(target.side)
    ones = np.ones((len(target.points), 1))
    affine = np.linalg.lstsq(np.hstack([target.points, ones]), donor.points)[0]
    misses = donor.points - np.hstack([target.points, ones]) @ affine
    x, y = grid(target.side)
    fields = [x * a + y * b + c for a, b, c in affine.T.tolist()]
    for (across, down), miss in zip(target.points.tolist(), misses.tolist(), strict=True):
        nearness = np.exp(-((x - across) ** 2 + (y - down) ** 2) / (0.15 * target.side) ** 2)
        fields = [field + nearness * part for field, part in zip(fields, miss, strict=True)]
    return remap(donor.pixels, *fields)
