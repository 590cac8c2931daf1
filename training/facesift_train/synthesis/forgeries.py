"""Forgeries that imitate the traces of face-swapping and re-enactment tools."""

from collections.abc import Callable

import cv2
import numpy as np

from facesift_train.synthesis.autoencoder import STRIDE, Autoencoder
from facesift_train.synthesis.canvas import (
    Canvas,
    Pixels,
    Rng,
    blur,
    grid,
    mix,
    remap,
    resize,
    sharpen,
    smooth_noise,
    to_bytes,
)
from facesift_train.synthesis.masks import face_mask, feather, mouth_mask

_KINDS = {"self-blend": 0.36, "sharp swap": 0.22, "generated": 0.28, "mouth": 0.14}


def self_blend(target: Canvas, rng: Rng) -> tuple[Canvas, Pixels]:
    """A face pasted onto itself, slightly altered, and the mask of what was replaced."""
    region = face_mask(target, rng)
    source = _recolour(_displace(target.pixels, rng), 1.2, rng)
    source = _resample(source, rng) if rng.random() < 0.75 else source
    mask = feather(region, rng)
    if rng.random() < 0.3:
        mask *= rng.uniform(0.5, 1)
    return target.painted(mix(target.pixels, source, mask)), mask


def forge(
    target: Canvas, draw_donor: Callable[[], Canvas], autoencoder: Autoencoder, rng: Rng
) -> tuple[Canvas, Pixels]:
    """A forgery of any kind, and the mask of what was replaced."""
    kind = rng.choice(list(_KINDS), p=list(_KINDS.values()))
    if kind == "self-blend":
        return self_blend(target, rng)
    region = mouth_mask(target, rng) if kind == "mouth" else face_mask(target, rng)
    if kind == "sharp swap":
        source = _match(_align(draw_donor(), target), target.pixels, region, rng)
        source = _resample(source, rng) if rng.random() < 0.5 else source
    else:
        swapped = rng.random() < 0.45
        source = _align(draw_donor(), target) if swapped else _displace(target.pixels, rng)
        source = _generate(_match(source, target.pixels, region, rng), autoencoder, rng)
        source = _recolour(source, rng.uniform(0, 0.7), rng)
    mask = feather(region, rng)
    return target.painted(mix(target.pixels, source, mask)), mask


def _displace(pixels: Pixels, rng: Rng) -> Pixels:
    """The slight misfit of a face pasted back by imperfect landmarks."""
    side = len(pixels)
    x, y = grid(side)
    bend = smooth_noise(rng, side, int(rng.integers(4, 10)), 2) * (side * rng.uniform(0, 0.006))
    stretch, shift = rng.uniform(-0.04, 0.04, 2), rng.uniform(-0.012, 0.012, 2) * side
    x = x + (x - 0.5 * side) * stretch[0] + shift[0] + bend[..., 0]
    y = y + (y - 0.6 * side) * stretch[1] + shift[1] + bend[..., 1]
    return remap(pixels, x, y)


def _resample(pixels: Pixels, rng: Rng) -> Pixels:
    side = len(pixels)
    if rng.random() < 0.2:
        return sharpen(pixels, rng.uniform(0.7, 1.5), rng.uniform(0.4, 1.2))
    small = resize(pixels, round(side * rng.uniform(0.3, 0.8)))
    return resize(small, side, rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))


def _recolour(pixels: Pixels, strength: float, rng: Rng) -> Pixels:
    gains = 1 + strength * (rng.normal(0, 0.045) + rng.normal(0, 0.02, 3))
    saturation = 1 + strength * rng.normal(0, 0.1)
    colours = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
    shifted: Pixels = cv2.transform(pixels, colours) + strength * rng.normal(0, 3)
    return shifted


def _generate(pixels: Pixels, autoencoder: Autoencoder, rng: Rng) -> Pixels:
    """Through the autoencoder, at a generator's resolution: lower than the camera's."""
    side = len(pixels)
    inner = min(side * rng.uniform(0.45, 1.1), rng.uniform(112, 256))
    small = resize(pixels, max(10, round(inner / STRIDE)) * STRIDE)
    rebuilt = autoencoder.reconstruct(small)
    # It loses colour, which real generators keep.
    rebuilt += blur(small - rebuilt, len(small) * rng.uniform(0.015, 0.04))
    # Better generators keep more of the detail.
    rebuilt += (small - rebuilt) * max(0, rng.uniform(-0.25, 0.75))
    if rng.random() < 0.25:
        rebuilt = sharpen(rebuilt, 1, rng.uniform(0.3, 1.2))
    return resize(rebuilt, side, rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))


def _match(source: Pixels, target: Pixels, region: Pixels, rng: Rng) -> Pixels:
    """Colour correction as forgers do it: by mean and spread, or by local light."""
    inside = to_bytes(region)
    (mean, spread), (wanted_mean, wanted_spread) = (
        np.array(cv2.meanStdDev(pixels, mask=inside), np.float32)[..., 0]
        for pixels in (source, target)
    )
    source = (source - mean) * ((wanted_spread + 1) / (spread + 1)) + wanted_mean
    if rng.random() < 0.45:
        return np.asarray(source)
    sigma = rng.uniform(1.2, 4)
    light, wanted_light = (blur(resize(each, 48), sigma) for each in (source, target))
    lit: Pixels = source + resize(wanted_light - light, len(source))
    return lit


def _align(donor: Canvas, target: Canvas) -> Pixels:
    """Warp the donor so that its five points land on the target's."""
    side = target.side
    ones = np.ones((len(target.points), 1))
    affine = np.linalg.lstsq(np.hstack([target.points, ones]), donor.points)[0]
    misses = donor.points - np.hstack([target.points, ones]) @ affine
    x, y = grid(side)
    fields = [x * a + y * b + c for a, b, c in affine.T.tolist()]
    for (across, down), miss in zip(target.points.tolist(), misses.tolist(), strict=True):
        nearness = np.exp(-((x - across) ** 2 + (y - down) ** 2) / (0.1 * side) ** 2)
        fields = [field + nearness * part for field, part in zip(fields, miss, strict=True)]
    return remap(donor.pixels, *fields)
