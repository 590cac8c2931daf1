"""Changes to a training picture. None of them depends on its label."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from facesift.core.records import Floats, Image
from facesift.faces.crop import TEMPLATE
from facesift_train.data.synthesis.camera import film, grade, h264
from facesift_train.data.synthesis.canvas import Canvas, Rng, to_bytes
from facesift_train.data.synthesis.forgeries import blend_with_itself

Augmentation = Literal["flip", "camera", "compression", "self-blend", "forge"]
_GREY_SPREAD = 4  # between channels, which video's rounding leaves in a black-and-white picture


def random_square(image: Image, side: int, rng: Rng) -> Image:
    top, left = (int(rng.integers(length - side + 1)) for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def augment(image: Image, chosen: Collection[Augmentation], rng: Rng) -> Image:
    if "flip" in chosen and rng.random() < 0.5:
        image = image[:, ::-1]
    if "camera" in chosen and rng.random() < 0.5:
        image = to_bytes(film(Canvas(grade(image.astype(np.float32), rng), TEMPLATE), rng).pixels)
    if "compression" in chosen and rng.random() < 0.5:
        image = h264(image, quantiser=rng.uniform(20, 40), rng=rng)
    return image


def blended_with_itself(crop: Image, points: Floats, rng: Rng) -> Image:
    blended = blend_with_itself(Canvas(crop.astype(np.float32), points), rng).fake.pixels
    if np.ptp(crop, axis=2).max() <= _GREY_SPREAD:  # any colour at all would give the fake away
        blended = crop + (blended - crop).mean(axis=2, keepdims=True)
    return to_bytes(blended)
