"""Faces with known flaws, to train the net that says why a face cannot be judged."""

import string
from collections.abc import Callable
from typing import Any

import av
import cv2
import numpy as np

from facesift.core.records import Floats, Image
from facesift.faces.clarity import NET_FLAWS, NET_SIDE

Rng = np.random.Generator

_LETTERS = list(string.ascii_letters + string.ascii_uppercase + string.digits + "@.©   ")


def flawed(view: Image, rng: Rng, *, is_sharp: bool) -> tuple[Image, Floats]:
    """The net's input, and its targets: 1 for the face's flaw, and then how hard it was encoded."""
    side = int(np.exp(rng.uniform(np.log(72), np.log(280)))) // 2 * 2
    image = _resized(view[:, :: rng.choice([1, -1])], side)
    tint = rng.uniform(0.45, 1.15) * rng.uniform(0.93, 1.07, 3)
    image = np.clip(image * tint + rng.uniform(-8, 20), 0, 255).astype(np.uint8)
    if is_soft := rng.random() < 0.3:
        image = _like_a_forgery(image, rng)
    targets = np.zeros(len(NET_FLAWS) + 1, np.float32)
    # Only skin that had texture can be seen to have lost it.
    makers = _MAKERS + [("filtered", _smoothed)] * 4 * (is_sharp and not is_soft)
    if (flaw := rng.integers(len(makers) + 3)) < len(makers):
        name, make = makers[flaw]
        image, targets[NET_FLAWS.index(name)] = make(image, rng), 1
    quantiser = int(rng.integers(16, 26 if targets[-2] else 32 if targets.any() else 48))
    margin = rng.integers(0, 16, 2).tolist()  # or the codec's grid would always lie in one place
    padded = np.pad(image, [(each, 16 - each) for each in margin] + [(0, 0)], "reflect")
    image = _encoded(padded, quantiser)[margin[0] :, margin[1] :][:side, :side]
    targets[-1] = (quantiser + 6 * np.log2(160 / side) - 30) / 10
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.normal(0, 5), rng.uniform(1, 1.08))
    turned = cv2.warpAffine(image, turn, (side, side), borderMode=cv2.BORDER_REFLECT)
    return _resized(turned, NET_SIDE), targets


def _resized(image: Any, side: int) -> Image:
    method = cv2.INTER_AREA if side < len(image) else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (side, side), interpolation=method))


def _encoded(image: Image, quantiser: int) -> Image:
    encoder: Any = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width = image.shape[:2]
    encoder.pix_fmt, encoder.thread_count = "yuv420p", 1
    encoder.options = {"preset": "veryfast", "qp": str(quantiser), "tune": "zerolatency"}
    packets = encoder.encode(av.VideoFrame.from_ndarray(image, "rgb24")) + encoder.encode()
    decoder: Any = av.CodecContext.create("h264", "r")
    decoder.thread_count = 1
    (frame,) = (frame for packet in (*packets, None) for frame in decoder.decode(packet))
    return np.asarray(frame.to_ndarray(format="rgb24"))


def _mixed(image: Image, other: Any, mask: Any) -> Image:
    share = np.atleast_3d(mask)
    return np.asarray(np.clip(image * (1 - share) + other * share, 0, 255), np.uint8)


def _oval(side: int, rng: Rng, down: float, width: float, height: float) -> Any:
    centre = side // 2, int(side * down)
    axes = (side * np.array([width, height]) * rng.uniform(0.85, 1.2, 2)).astype(int).tolist()
    mask = cv2.ellipse(np.zeros((side, side), np.float32), centre, axes, 0, 0, 360, (1,), -1)
    return cv2.GaussianBlur(mask, (0, 0), side / 50)


def _like_a_forgery(image: Image, rng: Rng) -> Image:
    """A soft face or mouth is what the detector looks for, so it must not pass for a flaw."""
    side = len(image)
    soft = _resized(_resized(image, int(side * rng.uniform(0.2, 0.7))), side)
    place = [(0.5, 0.33, 0.4), (0.72, 0.28, 0.2), (0.5, 2, 2)][rng.integers(3)]
    return _mixed(image, soft * rng.uniform(0.93, 1.05, 3), _oval(side, rng, *place))


def _colour(rng: Rng) -> Any:
    return [255, 255, rng.uniform(0, 30), rng.uniform(0, 255, 3)][rng.integers(4)]


def _written_on(image: Image, rng: Rng) -> Image:
    side = len(image)
    mask = np.zeros((2 * side, 2 * side), np.uint8)
    height = int(side * np.exp(rng.uniform(np.log(0.06), np.log(0.45))))
    font, weight = int(rng.choice([0, 2, 3, 4])), max(1, int(height * rng.uniform(0.06, 0.22)))
    size = cv2.getFontScaleFromHeight(font, height, weight)
    first, step = int(side * rng.uniform(0.75, 1.3) + height / 2), int(height * rng.uniform(1.5, 4))
    for top in [first] if rng.random() < 0.4 else range(first % step, 2 * side, step):
        words = "".join(rng.choice(_LETTERS, 50))
        cv2.putText(mask, words, (int(rng.uniform(0, side * 0.7)), top), font, size, (255,), weight)
    angle = rng.uniform(-45, 45) * rng.integers(2)
    turned = cv2.warpAffine(mask, cv2.getRotationMatrix2D((side, side), angle, 1), mask.shape)
    middle = cv2.GaussianBlur(turned, (0, 0), rng.uniform(0.4, 1))[side // 2 :, side // 2 :]
    return _mixed(image, _colour(rng), middle[:side, :side] / 255 * rng.uniform(0.15, 0.9))


def _stuck_on(image: Image, rng: Rng) -> Image:
    """Sunglasses, a mask, a sticker, a bar or a grid."""
    side, kind = len(image), rng.integers(5)
    y, x = np.mgrid[:side, :side] / side
    across, down = rng.uniform(0.3, 0.7, 2)
    slant = x * np.cos(angle := rng.uniform(0, np.pi)) + y * np.sin(angle)
    shapes = [
        np.abs((np.abs(x - 0.5) - 0.19) / 0.18) ** 3 + np.abs((y - 0.3) / 0.11) ** 3 < 1,
        np.hypot((x - 0.5) / 0.42, (y - 0.78) / 0.3) < 1,
        np.hypot(x - across, y - down) < rng.uniform(0.13, 0.3),
        np.abs(y - down) < rng.uniform(0.05, 0.15),
        slant * rng.uniform(4, 16) % 1 < rng.uniform(0.1, 0.4),
    ]
    colour = rng.uniform(0, 35) if kind == 0 else _colour(rng)
    opacity = rng.uniform(0.2 if kind > 1 else 0.85, 1)
    return _mixed(image, colour, cv2.GaussianBlur(shapes[kind] * opacity, (0, 0), 0.7))


def _grainy(image: Image, rng: Rng) -> Image:
    coarse = int(len(image) * rng.choice([1, 1, 0.6]))
    noise = rng.normal(0, rng.uniform(6, 22), (coarse, coarse, rng.choice([1, 1, 3])))
    return _mixed(image, image + np.atleast_3d(_resized(noise, len(image))), 1)


def _stylised(image: Image, rng: Rng) -> Image:
    grey, kind = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), rng.integers(5)
    reach = max(1, round(len(image) * rng.uniform(0.011, 0.03)))
    if kind < 2:  # oil paint: the commonest brightness nearby, and a colour that has it
        window, bins = (2 * reach + 1,) * 2, grey // rng.choice([1, 2, 4, 10])
        painted, most = image.copy(), np.zeros(grey.shape, np.float32)
        for level in np.unique(bins):
            here = (bins == level).astype(np.float32)
            share = cv2.blur(here, window)
            painted[share > most + 1e-4] = cv2.mean(image, here.astype(np.uint8))[:3]
            most = np.maximum(most, share)
        return painted
    if kind == 2:
        step = rng.integers(28, 64)
        return _mixed(image, image // step * step + step / 2, 1)
    flat = cv2.medianBlur(image, 2 * reach + 1)
    lines = cv2.GaussianBlur(grey, (0, 0), 2 * reach) - cv2.GaussianBlur(grey * 1.0, (0, 0), 0.7)
    paper = flat if kind == 3 else np.full_like(image, 240)
    return _mixed(np.asarray(paper), 0, np.clip(lines / rng.uniform(3, 15) - 0.3, 0, 1))


def _pixelated(image: Image, rng: Rng) -> Image:
    side, cells = len(image), int(rng.integers(10, 40))
    blocks = cv2.resize(_resized(image, cells), (side, side), interpolation=cv2.INTER_NEAREST)
    return _mixed(image, blocks, _oval(side, rng, 0.5, 0.4, 0.46) if rng.integers(2) else 1)


def _smoothed(image: Image, rng: Rng) -> Image:
    """A beauty filter flattens the skin, and keeps the edges."""
    side = len(image)
    reach = side * rng.uniform(0.008, 0.022)
    if rng.random() < 0.35:
        flat = cv2.bilateralFilter(image, 2 * round(1.5 * reach) + 1, rng.uniform(30, 70), reach)
    else:
        blurred, limit = cv2.GaussianBlur(image, (0, 0), reach), rng.uniform(5, 14)
        gap = image.astype(np.float32) - blurred
        flat = _mixed(np.asarray(blurred), image, np.clip(np.abs(gap) / limit - 1, 0, 1))
    return _mixed(image, flat, _oval(side, rng, 0.52, 0.38, 0.47) if rng.random() < 0.7 else 1)


_MAKERS: list[tuple[str, Callable[[Image, Rng], Image]]] = [
    ("covered", _written_on),
    ("covered", _written_on),
    ("covered", _stuck_on),
    ("grainy", _grainy),
    ("stylised", _stylised),
    ("pixelated", _pixelated),
]
