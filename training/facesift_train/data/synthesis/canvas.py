"""A face being worked on, and the small operations that cameras and forgeries share."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]  # float32 from 0 to 255: [side, side, 3], or one channel for a mask
Rng = np.random.Generator


@dataclass(frozen=True)
class Canvas:
    """A square with a face and its five points, at the resolution of the imagined camera."""

    pixels: Pixels
    points: Pixels

    @property
    def side(self) -> int:
        return len(self.pixels)

    @property
    def eyes_px(self) -> float:
        """How far apart the eyes would be from the front, going by their height over the mouth."""
        return 0.89 * float(np.linalg.norm(self.points[:2].mean(0) - self.points[3:].mean(0)))

    def resized(self, side: int) -> "Canvas":
        return Canvas(resize(self.pixels, side, cv2.INTER_CUBIC), self.points * side / self.side)

    def painted(self, pixels: Pixels) -> "Canvas":
        return replace(self, pixels=pixels.astype(np.float32, copy=False))


def grid(side: int) -> tuple[Pixels, Pixels]:
    x, y = np.meshgrid(np.arange(side, dtype=np.float32), np.arange(side, dtype=np.float32))
    return x, y


def resize(pixels: Pixels, side: int, enlarging: int = cv2.INTER_LINEAR) -> Pixels:
    method = cv2.INTER_AREA if side < len(pixels) else enlarging
    return cv2.resize(pixels, (side, side), interpolation=method)


def blur(pixels: Pixels, sigma: float) -> Pixels:
    return cv2.GaussianBlur(pixels, (0, 0), max(sigma, 0.1))


def sharpen(pixels: Pixels, sigma: float, amount: float) -> Pixels:
    return cv2.addWeighted(pixels, 1 + amount, blur(pixels, sigma), -amount, 0)


def remap(pixels: Pixels, x: Pixels, y: Pixels, method: int = cv2.INTER_CUBIC) -> Pixels:
    x, y = x.astype(np.float32), y.astype(np.float32)
    return cv2.remap(pixels, x, y, method, borderMode=cv2.BORDER_REFLECT)


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: Rng, side: int, cells: int, channels: int = 1) -> Pixels:
    coarse = rng.standard_normal((cells, cells, channels), np.float32)
    return resize(coarse, side, cv2.INTER_CUBIC)


def mix(under: Pixels, over: Pixels, mask: Pixels) -> Pixels:
    mixed: Pixels = under + (over - under) * cv2.merge([mask.astype(np.float32)] * 3)
    return mixed


def to_bytes(pixels: Pixels) -> NDArray[np.uint8]:
    return np.asarray(cv2.convertScaleAbs(np.maximum(pixels, 0)))
