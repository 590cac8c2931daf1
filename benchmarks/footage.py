"""Benchmark videos: portraits before photographs, with a moving camera and sensor noise."""

from dataclasses import dataclass

import cv2
import numpy as np
import skimage.data

from tests.support.clips import repeat, write_clip
from tests.support.portraits import portrait

SIZES = {"480p": (854, 480), "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
LENGTHS = {"10 s": 10, "3 min": 180, "1 hour": 3600}
CASTS = {"one face": (1, 1), "12 faces": (4, 3)}  # columns and rows
RATE, GOP_S = 30, 2
BITS_PER_PIXEL = 0.045  # asks for 2.8 Mbit/s at 1080p, about what DFDC has


@dataclass(frozen=True)
class Footage:
    size: str
    length: str
    cast: str

    def __str__(self):
        return f"{self.size}, {self.length}, {self.cast}"

    def make(self, folder):
        """One group of pictures is encoded, and copied to the full length."""
        group = folder / f"{self.size}, {self.cast}.mp4"
        _once(group, lambda path: _encode(path, SIZES[self.size], CASTS[self.cast]))
        times = LENGTHS[self.length] // GOP_S
        return _once(folder / f"{self}.mp4", lambda path: repeat(group, path, times))


def _once(path, write):
    if not path.exists():
        write(path.with_name("unfinished.mp4")).rename(path)
    return path


def _encode(path, size, cast):
    bit_rate = round(BITS_PER_PIXEL * size[0] * size[1] * RATE)
    options = {"g": str(RATE * GOP_S), "crf": "-1", "b": str(bit_rate)}
    return write_clip(path, _filmed(_stage(*size, *cast)), rate=RATE, options=options)


def _stage(width, height, columns, rows):
    names = (("rocket", "brick"), ("grass", "coffee"))
    photographs = [[np.atleast_3d(getattr(skimage.data, name)()) for name in row] for row in names]
    half = (width // 2, height // 2)
    tiles = [[cv2.resize(each * np.ones(3, np.uint8), half) for each in row] for row in photographs]
    image = np.vstack([np.hstack(row) for row in tiles])
    side = round(height * (0.6 if rows == 1 else 0.9 / rows))
    for row, column in np.ndindex(rows, columns):
        left = round((column + 0.5) * width / columns - side / 2)
        top = round((row + 0.5) * height / rows - side / 2)
        person = portrait(("hopper", "astronaut")[(row + column) % 2])
        image[top : top + side, left : left + side] = cv2.resize(person, (side, side))
    return image


def _filmed(image):
    height, width = image.shape[:2]
    rng = np.random.default_rng(0)
    for turn in np.linspace(0, 2 * np.pi, RATE * GOP_S, endpoint=False):
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 0.5 * np.sin(turn), 1.03)
        matrix[:, 2] += 0.01 * height * np.array([np.cos(turn), np.sin(2 * turn) / 2])
        moved = cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)
        yield cv2.add(moved, rng.integers(6, size=image.shape, dtype=np.uint8))
