"""Light, lens, sensor and codec. A face and its forgery get the same, so it is never a clue."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import count

import av
import cv2
import numpy as np

from facesift.core.records import Image
from facesift_train.data.synthesis.canvas import (
    Canvas,
    Pixels,
    Rng,
    blur,
    resize,
    sharpen,
    to_bytes,
)


def film(canvas: Canvas, rng: Rng) -> Canvas:
    """A photograph as footage, before anybody forged it: a forged part can be the cleaner one."""
    pixels, roll = canvas.pixels, rng.random()
    if roll < 0.15:
        pixels = blur(pixels, rng.uniform(0.4, 1.1))
    elif roll < 0.22:
        pixels = _shake(pixels, rng)
    if rng.random() < 0.25:  # noise reduction or make-up, which take the pores with them
        pixels = cv2.bilateralFilter(pixels, 5, rng.uniform(12, 45), 3)
    if rng.random() < 0.4:
        pixels = sharpen(pixels, rng.uniform(0.7, 1.8), rng.uniform(0.2, 1))
    if rng.random() < 0.3:
        grain = blur(rng.standard_normal(pixels.shape[:2], np.float32), rng.uniform(0.3, 1))
        pixels = pixels + grain[..., None] * (rng.uniform(0.5, 3) / grain.std())
    if rng.random() < 0.55:
        pixels = h264(to_bytes(pixels), quantiser=rng.uniform(18, 31), rng=rng)
    return canvas.painted(pixels)


def reupload(canvas: Canvas, rng: Rng) -> Canvas:
    """Smaller and compressed, as footage that has been passed around is."""
    small = resize(canvas.pixels, 2 * round(canvas.side * rng.uniform(0.25, 0.45)))
    coded = h264(to_bytes(small), quantiser=rng.uniform(20, 32), rng=rng)
    return canvas.painted(resize(coded, canvas.side, cv2.INTER_CUBIC))


def grade(pixels: Pixels, rng: Rng) -> Pixels:
    """Exposure, white balance, saturation and contrast."""
    saturation = 0 if rng.random() < 0.05 else rng.uniform(0.6, 1.25)
    colours = saturation * np.eye(3) + (1 - saturation) / 3
    exposure = rng.uniform(0.25, 0.8) if rng.random() < 0.2 else rng.uniform(0.85, 1.15)
    tint = rng.normal(0, 0.03, 3) + rng.normal(0, 0.05) * np.array([1, 0, -1])
    gains = exposure * np.exp(tint * bool(saturation))
    pixels = np.clip(cv2.transform(pixels, gains[:, None] * colours / 255), 1e-4, 1)
    black = rng.uniform(-5, 20) * exposure
    graded: Pixels = black + (255 - black) * cv2.pow(pixels, float(np.exp(rng.normal(-0.05, 0.15))))
    return graded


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
        small = h264(small, quantiser=rng.uniform(26, 39), rng=rng)
    return np.asarray(cv2.resize(small, (side, side)))


def h264(image: Image, *, quantiser: float, rng: Rng, before: Image | None = None) -> Image:
    """As a frame of real video: a keyframe, or one predicted across a small movement."""
    frames = [image] if before is None else [before, image]
    if before is None and rng.random() < 0.6:
        move = np.column_stack([np.eye(2), rng.normal(0, 1.2, 2)])
        moved = cv2.warpAffine(image, move, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        frames.insert(0, np.asarray(moved))
    return through_h264(frames, qp=str(round(quantiser)), tune="zerolatency")[-1]


def through_h264(frames: Sequence[Image], **options: str) -> list[Image]:
    encoder = av.CodecContext.create("libx264", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.height, encoder.width = frames[0].shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 30), 1
    # Or x264's AVX-512 code gives the same frames other bytes each time, and twins would differ.
    encoder.options = {"preset": "veryfast", "x264-params": "cpu-independent=1", **options}
    decoder = av.CodecContext.create("h264", "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.thread_count = 1
    pictures = map(_to_yuv, frames, count())
    packets = [packet for each in (*pictures, None) for packet in encoder.encode(each)]
    decoded = [frame for packet in (*packets, None) for frame in decoder.decode(packet)]
    return [np.asarray(frame.to_ndarray(format="rgb24", threads=1), np.uint8) for frame in decoded]


def jpeg(image: Image, quality: int) -> Image:
    packed = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR_RGB))


def _to_yuv(image: Image, number: int) -> av.VideoFrame:
    frame = av.VideoFrame.from_ndarray(image, "rgb24").reformat(format="yuv420p", threads=1)
    frame.pts = number
    return frame


def _shake(pixels: Pixels, rng: Rng) -> Pixels:
    reach = rng.integers(-3, 4, 2)
    kernel = np.zeros((7, 7), np.float32)
    cv2.line(kernel, (3 - reach).tolist(), (3 + reach).tolist(), (1,))
    return cv2.filter2D(pixels, -1, kernel / kernel.sum())
