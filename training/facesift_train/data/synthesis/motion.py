"""People in videos talk and move, and people in photographs hold still and smile."""

import cv2
import numpy as np

from facesift_train.data.synthesis.canvas import Canvas, Pixels, Rng, grid, remap, smooth_noise


def speak(canvas: Canvas, rng: Rng) -> Canvas:
    """Open, close or pull the mouth, with the jaw following."""
    x, y = grid(canvas.side)
    across, down = _mouth_flow(canvas, rng)
    return canvas.painted(remap(canvas.pixels, x - across, y - down))


def movement(canvas: Canvas, side: int, rng: Rng) -> tuple[Pixels, Pixels]:
    """Where each pixel was a frame ago, in a picture of this side. The room hardly moves."""
    x, y = grid(canvas.side)
    across, down = canvas.points.mean(axis=0).tolist()
    distance = np.hypot(x - across, (y - down) / 1.3) / canvas.eyes_px
    head = np.exp2(-((distance / 1.22) ** 6))
    speed = canvas.eyes_px * rng.exponential(0.012)
    turn = rng.standard_normal(2, np.float32) + 0.5 * smooth_noise(rng, canvas.side, 5, 2)
    flow = turn * (speed * head[..., None]) + np.dstack(_mouth_flow(canvas, rng)) * rng.random()
    flow = cv2.resize(flow.astype(np.float32), (side, side)) * (side / canvas.side)
    return flow[..., 0], flow[..., 1]


def earlier(pixels: Pixels, flow: tuple[Pixels, Pixels], frames: float) -> Pixels:
    x, y = grid(len(pixels))
    return remap(pixels, x + frames * flow[0], y + frames * flow[1])


def _mouth_flow(canvas: Canvas, rng: Rng) -> tuple[Pixels, Pixels]:
    x, y = grid(canvas.side)
    across, down = canvas.points[3:].mean(axis=0).tolist()
    u, v = (x - across) / canvas.eyes_px, (y - down) / canvas.eyes_px
    near = np.exp(-((u / 0.6) ** 2) - (v / 0.5) ** 2) * canvas.eyes_px
    drop, pull, smile = rng.uniform([-0.07, -0.2, -0.15], [0.07, 0.15, 0.15]).tolist()
    return near * u * pull, near * (drop * np.tanh(6 * v + 0.5) + smile * u**2)
