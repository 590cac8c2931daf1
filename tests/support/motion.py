"""Clips of a face that moves, and may flicker as a forged one does."""

import cv2
import numpy as np

from tests.support.portraits import scene

# For `write_clip`. With AVX-512, x264 otherwise gives slightly other bytes each time.
EXACTLY = {"options": {"x264-params": "cpu-independent=1"}}


def swaying(count, *, flicker=0, name="astronaut", seed=0):
    """The inner face's brightness errs anew in every frame, by this share."""
    rng, still = np.random.default_rng(seed), scene(256, 256, (name, 0, 0, 256)).astype(np.float32)
    inner = cv2.ellipse(np.zeros(still.shape[:2]), (128, 122), (36, 42), 0, 0, 360, 1, -1)
    inner, phase = cv2.GaussianBlur(inner, (0, 0), 3)[..., None], rng.uniform(0, 6)
    for number in range(count):
        drawn = still * (1 + flicker * rng.normal() * inner)
        move = cv2.getRotationMatrix2D((128, 200), 5 * np.sin(phase + number / 9), 1)
        move[:, 2] += 4 * np.cos(phase + number / 9)
        moved = cv2.warpAffine(drawn, move, still.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
        yield np.clip(moved + rng.normal(0, 1.5, moved.shape), 0, 255).astype(np.uint8)
