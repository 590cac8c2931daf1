"""From a few studio portraits to many poses, lights and looks. All of it counts as real."""

from dataclasses import dataclass

import cv2
import numpy as np

from facesift.config import CROP
from facesift_train.synthesis.canvas import (
    Canvas,
    Pixels,
    Rng,
    blur,
    ellipse,
    grid,
    mix,
    remap,
    resize,
    smooth_noise,
)
from facesift_train.synthesis.faces import RealFace


@dataclass(frozen=True)
class Pose:
    yaw: float
    pitch: float

    @classmethod
    def draw(cls, rng: Rng) -> "Pose":
        return cls(float(np.clip(rng.normal(0, 0.22), -0.5, 0.5)), rng.normal(0, 0.1))


def stage(face: RealFace, side: int, pose: Pose, rng: Rng) -> Canvas:
    canvas = Canvas(resize(face.load(), side).astype(np.float32), face.points * side / CROP.size)
    if rng.random() < 0.5:
        canvas = _mirror(canvas)
    if face.is_photo:
        if rng.random() < 0.85:
            canvas = _replace_backdrop(canvas, rng)
        if rng.random() < 0.4:
            canvas = _make_up(canvas, rng)
        if rng.random() < 0.45:
            canvas = _speak(canvas, rng)
        if rng.random() < 0.8:
            canvas = _relight(canvas, rng)
        canvas = _turn(canvas, pose, rng)
        if rng.random() < 0.15:
            canvas = _add_glasses(canvas, rng)
    return grade(canvas, rng)


def _mirror(canvas: Canvas) -> Canvas:
    points = canvas.points[[1, 0, 2, 4, 3]] * [-1, 1] + [canvas.side - 1, 0]
    return Canvas(cv2.flip(canvas.pixels, 1), points)


def _depth(canvas: Canvas) -> Pixels:
    """A rough head, as a share of the side: an egg with a nose and two eye sockets."""
    x, y = (axis / canvas.side for axis in grid(canvas.side))

    def bump(point: Pixels, width: float, height: float) -> Pixels:
        across, down = (point / canvas.side).tolist()
        shape: Pixels = np.exp(-(((x - across) / width) ** 2) - ((y - down) / height) ** 2)
        return shape

    head = 0.2 * np.exp(-((((x - 0.5) / 0.29) ** 2 + ((y - 0.56) / 0.44) ** 2) ** 1.5))
    sockets = bump(canvas.points[0], 0.07, 0.045) + bump(canvas.points[1], 0.07, 0.045)
    depth: Pixels = head + 0.055 * bump(canvas.points[2], 0.05, 0.09) - 0.02 * sockets
    return depth


def _turn(canvas: Canvas, pose: Pose, rng: Rng) -> Canvas:
    """Turn the head a little, and bend it into somebody slightly different."""
    side = canvas.side
    x, y = grid(side)
    relief = (_depth(canvas) - 0.18) * side
    bend = smooth_noise(rng, side, 5, 2) * (0.009 * side)
    dx, dy = pose.yaw * relief + bend[..., 0], pose.pitch * relief + bend[..., 1]
    columns, rows = np.clip(canvas.points, 0, side - 1).astype(int).T
    points = canvas.points + np.column_stack([dx[rows, columns], dy[rows, columns]])
    return Canvas(remap(canvas.pixels, x - dx, y - dy), points)


def _replace_backdrop(canvas: Canvas, rng: Rng) -> Canvas:
    side, pixels = canvas.side, canvas.pixels
    edges = pixels[: side // 2, [side // 8, -side // 8]].reshape(-1, 3)
    backdrop = np.percentile(edges, 75, axis=0).astype(np.float32)
    distance = cv2.transform(np.abs(pixels - backdrop), np.ones((1, 3), np.float32))
    head = ellipse(side, np.array([0.5, 0.6]) * side, (0.24, 0.36))
    mask = blur(np.clip((85 - distance) / 30, 0, 1) * (1 - head), side / 400)
    room = rng.uniform(10, 220) + rng.normal(0, 25, 3).astype(np.float32)
    room = room + smooth_noise(rng, side, int(rng.integers(2, 12)), 3) * rng.uniform(0, 20)
    for _ in range(rng.integers(6)):
        start, end = rng.integers(side, size=(2, 2)).tolist()
        colour = (rng.uniform(0, 255) + rng.normal(0, 25, 3)).tolist()
        cv2.line(room, start, end, colour, int(rng.integers(1, side // 4)))
    room = blur(room, rng.uniform(0.5, side / 80))
    return canvas.painted(mix(pixels, np.clip(room, 0, 255), mask))


def _make_up(canvas: Canvas, rng: Rng) -> Canvas:
    """Even skin, dark eyes and red lips: smooth in a way that a forgery is not."""
    side, points = canvas.side, canvas.points
    even = cv2.bilateralFilter(canvas.pixels, 5, rng.uniform(15, 50), 3)
    eyes = sum(ellipse(side, eye, (0.052, 0.024)) for eye in points[:2])
    pixels = mix(even, even * rng.uniform(0.5, 1), blur(np.asarray(eyes), side / 90))
    half_width = float(np.linalg.norm(points[3] - points[4])) / side / 2
    lips = blur(ellipse(side, points[3:].mean(axis=0), (half_width, 0.035)), side / 150)
    red = np.clip((pixels[..., 0] / (pixels[..., 1] + 1) - 1.3) * 6, 0, 1)
    tint = np.array([1, 0.7, 0.8], np.float32) ** rng.uniform(0, 1.3)
    return canvas.painted(mix(pixels, pixels * tint, lips * red))


def _speak(canvas: Canvas, rng: Rng) -> Canvas:
    """Drop the jaw, pull the lips and narrow the eyes: people in videos do not hold still."""
    side, points = canvas.side, canvas.points
    x, y = grid(side)
    across, down = points[3:].mean(axis=0).tolist()
    half_width = float(np.linalg.norm(points[3] - points[4])) / 2
    grey = canvas.pixels[:, round(across) - 2 : round(across) + 3].mean(axis=(1, 2))
    top = min(round(down - 0.01 * side), side - 2)
    parting = top + int(grey[top : top + max(2, round(0.045 * side))].argmin())
    lips = np.clip(1 - ((x - across) / half_width) ** 2, 0, 1)
    jaw = np.exp(-(((x - across) / (0.22 * side)) ** 2))
    below = np.clip((y - parting) / (0.12 * side), 0, 1)
    drop = rng.uniform(0.005, 0.045) * side * (lips + (jaw - lips) * below)
    dy = np.clip(y - parting, 0, drop)
    gap = blur(((y > parting) & (y < parting + drop)).astype(np.float32), side / 300)
    dx = (x - across) * rng.uniform(-0.25, 0.12) * jaw * np.exp(-(((y - down) / side / 0.08) ** 2))
    squint = rng.uniform(-0.15, 0.8)
    for eye_x, eye_y in points[:2].tolist():
        near = np.exp(-(((x - eye_x) / side / 0.06) ** 2) - ((y - eye_y) / side / 0.035) ** 2)
        dy = dy - squint * near * (y - eye_y)
    pixels = remap(canvas.pixels, x - dx, y - dy)
    teeth = np.clip(rng.uniform(-0.01, 0.025) * side - (y - parting), 0, 1) * lips
    inside = mix(pixels * np.float32(rng.uniform(0.3, 0.8)), np.full_like(pixels, 190), teeth)
    return canvas.painted(mix(pixels, inside, gap))


def _relight(canvas: Canvas, rng: Rng) -> Canvas:
    side = canvas.side
    down, across = np.gradient(_depth(canvas) * side)
    facing = across * rng.normal(0, 0.3) + down * rng.normal(0.05, 0.2)
    light = np.tanh(facing * rng.uniform(1, 3)) * rng.uniform(0.1, 0.55)
    light += smooth_noise(rng, side, int(rng.integers(2, 6))) * rng.uniform(0, 0.14)
    tints = rng.normal(1, 0.15, 3).tolist()
    return canvas.painted(canvas.pixels * cv2.merge([np.exp(light * tint) for tint in tints]))


def _add_glasses(canvas: Canvas, rng: Rng) -> Canvas:
    side, eyes = canvas.side, canvas.points[:2] + [0, 0.012 * canvas.side]
    axes = (rng.uniform(0.085, 0.105), rng.uniform(0.045, 0.085))
    line = max(1, round(side * rng.uniform(0.003, 0.016)))
    lenses, rims = (
        np.maximum(ellipse(side, eyes[0], axes, width), ellipse(side, eyes[1], axes, width))
        for width in (-1, line)
    )
    reach = np.array([0.16 * side, -0.02 * side])
    bar = np.array([eyes[0] - reach * [1, -1], eyes[0], eyes[1], eyes[1] + reach], np.int32)
    arms = cv2.polylines(np.zeros_like(rims), [bar], False, (1,), line) * (1 - lenses)
    glare = np.maximum(smooth_noise(rng, side, 14) - 1, 0)[..., None] * rng.uniform(0, 70)
    pixels = mix(canvas.pixels, canvas.pixels * rng.uniform(0.75, 1) + glare, lenses)
    colour = np.full_like(pixels, rng.uniform(0, 1) ** 3 * 200)
    return canvas.painted(mix(pixels, colour, blur(np.maximum(rims, arms), 0.6)))


def grade(canvas: Canvas, rng: Rng) -> Canvas:
    """Exposure, white balance, saturation and contrast."""
    saturation = rng.uniform(0.65, 1.35)
    colours = saturation * np.eye(3) + (1 - saturation) / 3
    exposure = rng.uniform(0.3, 0.8) if rng.random() < 0.25 else rng.uniform(0.8, 1.25)
    gains = exposure * np.exp(rng.normal(0, 0.04, 3) + rng.normal(0, 0.06) * np.array([1, 0, -1]))
    pixels = np.clip(cv2.transform(canvas.pixels, gains[:, None] * colours / 255), 1e-4, 1)
    black = rng.uniform(-8, 18)
    pixels = black + (255 - black) * cv2.pow(pixels, float(np.exp(rng.normal(0, 0.17))))
    return canvas.painted(np.clip(pixels, 0, 255))
