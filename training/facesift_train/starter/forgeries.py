"""Forgeries that imitate the traces of face-swapping and re-enactment tools."""

from collections.abc import Callable

import cv2
import numpy as np

from facesift_train.starter.autoencoder import STRIDE, Autoencoder
from facesift_train.starter.canvas import (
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
from facesift_train.starter.masks import face_mask, feather, mouth_mask

_KINDS = {"self-blend": 0.36, "sharp swap": 0.22, "generated": 0.28, "mouth": 0.14}


class Forger:
    def __init__(self, autoencoder: Autoencoder, rng: Rng) -> None:
        self._autoencoder, self._rng = autoencoder, rng

    def forge(self, target: Canvas, draw_donor: Callable[[], Canvas]) -> tuple[Canvas, Pixels]:
        """The forged face, and the mask of what was replaced."""
        rng = self._rng
        kind = rng.choice(list(_KINDS), p=list(_KINDS.values()))
        region = mouth_mask(target, rng) if kind == "mouth" else face_mask(target, rng)
        if kind == "self-blend":
            source = self._recolour(self._displace(target.pixels), 1.2)
            source = self._resample(source) if rng.random() < 0.75 else source
        elif kind == "sharp swap":
            source = self._match(_align(draw_donor(), target), target.pixels, region)
            source = self._resample(source) if rng.random() < 0.5 else source
        else:
            swapped = rng.random() < 0.45
            source = _align(draw_donor(), target) if swapped else self._displace(target.pixels)
            source = self._generate(self._match(source, target.pixels, region))
            source = self._recolour(source, rng.uniform(0, 0.7))
        mask = feather(region, rng)
        if kind == "self-blend" and rng.random() < 0.3:
            mask *= rng.uniform(0.5, 1)
        return target.painted(mix(target.pixels, source, mask)), mask

    def _displace(self, pixels: Pixels) -> Pixels:
        """The slight misfit of a face pasted back by imperfect landmarks."""
        rng, side = self._rng, len(pixels)
        x, y = grid(side)
        bend = smooth_noise(rng, side, int(rng.integers(4, 10)), 2) * (side * rng.uniform(0, 0.006))
        stretch, shift = rng.uniform(-0.04, 0.04, 2), rng.uniform(-0.012, 0.012, 2) * side
        x = x + (x - 0.5 * side) * stretch[0] + shift[0] + bend[..., 0]
        y = y + (y - 0.6 * side) * stretch[1] + shift[1] + bend[..., 1]
        return remap(pixels, x, y)

    def _resample(self, pixels: Pixels) -> Pixels:
        rng, side = self._rng, len(pixels)
        if rng.random() < 0.2:
            return sharpen(pixels, rng.uniform(0.7, 1.5), rng.uniform(0.4, 1.2))
        small = resize(pixels, round(side * rng.uniform(0.3, 0.8)))
        return resize(small, side, rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))

    def _recolour(self, pixels: Pixels, strength: float) -> Pixels:
        rng = self._rng
        gains = 1 + strength * (rng.normal(0, 0.045) + rng.normal(0, 0.02, 3))
        saturation = 1 + strength * rng.normal(0, 0.1)
        colours = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
        shifted: Pixels = cv2.transform(pixels, colours) + strength * rng.normal(0, 3)
        return shifted

    def _generate(self, pixels: Pixels) -> Pixels:
        """Through the autoencoder, at a generator's resolution: lower than the camera's."""
        rng, side = self._rng, len(pixels)
        inner = min(side * rng.uniform(0.45, 1.1), rng.uniform(112, 256))
        small = resize(pixels, max(10, round(inner / STRIDE)) * STRIDE)
        rebuilt = self._autoencoder.reconstruct(small)
        # It loses colour, which real generators keep.
        rebuilt += blur(small - rebuilt, len(small) * rng.uniform(0.015, 0.04))
        # Better generators keep more of the detail.
        rebuilt += (small - rebuilt) * max(0, rng.uniform(-0.25, 0.75))
        if rng.random() < 0.25:
            rebuilt = sharpen(rebuilt, 1, rng.uniform(0.3, 1.2))
        return resize(rebuilt, side, rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))

    def _match(self, source: Pixels, target: Pixels, region: Pixels) -> Pixels:
        """Colour correction as forgers do it: by mean and spread, or by local light."""
        rng, inside = self._rng, to_bytes(region)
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
