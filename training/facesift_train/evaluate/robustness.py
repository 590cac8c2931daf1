"""Damage for the robustness table. The levels are CGFormer's, and H.264's are ours."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from facesift.core.records import Image
from facesift_train.data.synthesis.camera import h264, jpeg
from facesift_train.data.synthesis.canvas import Rng, to_bytes

Damage = Callable[[Image, Rng], Image]


def _rescale(side: int, image: Image, _rng: Rng) -> Image:
    """The paper's sides are for a picture of 512 px."""
    scaled = cv2.resize(image, None, fx=side / 512, fy=side / 512)
    return np.asarray(cv2.resize(scaled, image.shape[1::-1]))


def _jpeg(quality: int, image: Image, _rng: Rng) -> Image:
    return jpeg(image, quality)


def _h264(quantiser: int, image: Image, rng: Rng) -> Image:
    height, width = image.shape[:2]
    even = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
    return h264(even, quantiser=quantiser, rng=rng)[:height, :width]


def _gaussian(variance: float, image: Image, rng: Rng) -> Image:
    return to_bytes(image + rng.normal(0, variance**0.5, image.shape))


def _salt_and_pepper(kept: float, image: Image, rng: Rng) -> Image:
    draws = rng.random((*image.shape[:2], 1))
    return np.where(draws < kept, image, 255 * (draws > (1 + kept) / 2)).astype(np.uint8)


DAMAGES: dict[str, Damage] = {
    **{f"rescale {side}/512": partial(_rescale, side) for side in (300, 1000)},
    **{f"JPEG {quality}": partial(_jpeg, quality) for quality in (90, 80, 70)},
    **{f"H.264 QP {quantiser}": partial(_h264, quantiser) for quantiser in (23, 32, 40)},
    **{f"noise variance {variance}": partial(_gaussian, variance) for variance in (1, 10, 20)},
    **{
        f"salt and pepper {kept:.2f}": partial(_salt_and_pepper, kept) for kept in (0.99, 0.95, 0.9)
    },
}
