"""Lens, sensor and codec damage. A face and its forgery get the same, so it is never a clue."""

from collections.abc import Sequence
from fractions import Fraction

import av
import cv2
import numpy as np

from facesift.records import Image
from facesift_train.synthesis.canvas import Canvas, Pixels, Rng, blur, resize, sharpen, to_bytes


def capture(canvas: Canvas, rng: Rng) -> Canvas:
    """What the footage had been through before anybody forged it."""
    pixels, roll = canvas.pixels, rng.random()
    if roll < 0.35:
        pixels = blur(pixels, rng.uniform(0.4, 1.3))
    elif roll < 0.45:
        pixels = _shake(pixels, rng)
    elif roll < 0.55:
        pixels = resize(resize(pixels, round(canvas.side * rng.uniform(0.5, 0.9))), canvas.side)
    if rng.random() < 0.3:  # noise reduction, which takes the pores with it
        pixels = cv2.bilateralFilter(pixels, 7, rng.uniform(12, 45), 3)
    if rng.random() < 0.35:
        pixels = sharpen(pixels, rng.uniform(0.8, 2), rng.uniform(0.2, 1))
    if rng.random() < 0.5:
        grain = blur(rng.standard_normal(pixels.shape[:2], np.float32), rng.uniform(0.3, 1))
        pixels = pixels + grain[..., None] * (rng.uniform(0.5, 3.5) / grain.std())
    if rng.random() < 0.5:
        pixels = h264([to_bytes(pixels)], quantiser=rng.uniform(18, 31), rng=rng)[0]
    return canvas.painted(pixels)


def publish(pictures: Sequence[Pixels], rng: Rng) -> list[Image]:
    """What it goes through afterwards."""
    if rng.random() < 0.15:
        sigma = rng.uniform(0.4, 1.1)
        pictures = [blur(picture, sigma) for picture in pictures]
    if rng.random() < 0.1:
        grain = rng.standard_normal(pictures[0].shape, np.float32) * rng.uniform(1, 6)
        pictures = [picture + grain for picture in pictures]
    images = [to_bytes(picture) for picture in pictures]
    return (
        images
        if rng.random() < 0.05
        else h264(images, quantiser=rng.triangular(17, 24, 36), rng=rng)
    )


def worsen(image: Image, rng: Rng) -> Image:
    """A poor copy of a square picture: dim or grey at times, and blurred, small or compressed."""
    pixels: Pixels = image.astype(np.float32)
    side, roll = len(image), rng.random()
    if rng.random() < 0.25:
        pixels *= rng.uniform(0.25, 0.6)
    if rng.random() < 0.1:
        pixels = cv2.merge([cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)] * 3)
    if roll < 0.4:
        return to_bytes(blur(pixels, side * rng.uniform(0.003, 0.011)))
    scale = rng.uniform(0.15, 0.4) if roll < 0.6 else rng.uniform(0.4, 0.9)
    small = to_bytes(resize(pixels, 2 * round(side * scale / 2)))
    if roll >= 0.6:
        small = h264([small], quantiser=rng.uniform(26, 39), rng=rng)[0]
    return np.asarray(cv2.resize(small, (side, side)))


def h264(images: Sequence[Image], *, quantiser: float, rng: Rng) -> list[Image]:
    """Each image as a frame of real video: a keyframe, or one predicted across a small movement."""
    sheet = np.hstack(images)
    frames = [sheet]
    if rng.random() < 0.7:
        move = np.column_stack([np.eye(2), rng.normal(0, 1.2, 2)])
        moved = cv2.warpAffine(sheet, move, sheet.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        frames.insert(0, np.asarray(moved))
    encoder = av.CodecContext.create("libx264", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.height, encoder.width = sheet.shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 30), 1
    encoder.options = {"qp": str(round(quantiser)), "preset": "veryfast", "tune": "zerolatency"}
    decoder = av.CodecContext.create("h264", "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.thread_count = 1
    packets = [packet for image in frames for packet in encoder.encode(_to_yuv(image))]
    last = [frame for packet in (*packets, None) for frame in decoder.decode(packet)][-1]
    return np.hsplit(np.asarray(last.to_ndarray(format="rgb24", threads=1), np.uint8), len(images))


def _to_yuv(image: Image) -> av.VideoFrame:
    return av.VideoFrame.from_ndarray(image, "rgb24").reformat(format="yuv420p", threads=1)


def _shake(pixels: Pixels, rng: Rng) -> Pixels:
    reach = rng.integers(-3, 4, 2)
    kernel = np.zeros((7, 7), np.float32)
    cv2.line(kernel, (3 - reach).tolist(), (3 + reach).tolist(), (1,))
    return cv2.filter2D(pixels, -1, kernel / kernel.sum())
