"""Training examples: a real face and its own forgery, alike in everything else."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from facesift.core.records import Image
from facesift.core.settings import CROP
from facesift_train.data.synthesis import motion
from facesift_train.data.synthesis.camera import film, grade, h264, jpeg
from facesift_train.data.synthesis.canvas import (
    Canvas,
    Pixels,
    Rng,
    blur,
    resize,
    sharpen,
    to_bytes,
)
from facesift_train.data.synthesis.faces import FACE_VIEW, RealFace
from facesift_train.data.synthesis.forgeries import KINDS, Forgery
from facesift_train.data.synthesis.reconstructions import Reconstruction

_SIDES = (128, 160, 192, 224, 224)
_DONORS_TRIED = 12


@dataclass(frozen=True)
class Twins:
    real: Image
    fake: Image
    mask: Pixels


class TwinMaker:
    def __init__(self, faces: Sequence[RealFace], stock: Sequence[Reconstruction]) -> None:
        self._faces, self._stock = faces, stock
        self._stock_poses = np.array([_pose(each.real.points) for each in stock])
        self._poses = np.array([_pose(face.points) for face in faces])

    def draw(self, rng: Rng) -> Twins:
        kind = rng.choice(list(KINDS), p=[each.share for each in KINDS.values()])
        return publish(KINDS[kind].make(self, rng), rng)

    def footage(self, rng: Rng, like: Canvas | None = None) -> Canvas:
        face = self._faces[_choose(self._poses, like, rng)]
        canvas = face.at(int(rng.choice(_SIDES)))
        return film(motion.speak(canvas, rng) if rng.random() < 0.35 else canvas, rng)

    def reconstruction(self, rng: Rng, like: Canvas | None = None) -> Reconstruction:
        return self._stock[_choose(self._stock_poses, like, rng)]


def publish(forgery: Forgery, rng: Rng) -> Twins:
    """Each picture goes through the same steps alone. Encoded side by side, their places on the
    codec's grid would tell them apart."""
    seed = rng.integers(2**32)
    side = 2 * int(rng.triangular(44, 90, 140))
    placing = _placing(side, rng)
    real, fake = (
        _place(_encoded(canvas, side, np.random.default_rng(seed)), placing)
        for canvas in (forgery.real, forgery.fake)
    )
    return Twins(real, fake, _place(resize(forgery.mask, side), placing))


def _encoded(canvas: Canvas, side: int, rng: Rng) -> Image:
    pixels, roll = grade(canvas.pixels, rng), rng.random()
    if roll < 0.12:
        pixels = blur(pixels, rng.uniform(0.4, 1.3))
    elif roll < 0.7:
        pixels = sharpen(pixels, rng.uniform(0.6, 1.5), rng.uniform(0.2, 1.6))
    pixels = resize(pixels, side, rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
    flow = motion.movement(canvas, side, rng) if rng.random() < 0.45 else None
    if flow and rng.random() < 0.3:  # the shutter was open meanwhile
        pixels = (pixels + sum(motion.earlier(pixels, flow, part) for part in (0.3, 0.6))) / 3
    if rng.random() < 0.12:
        pixels = pixels + rng.standard_normal((side, side, 1), np.float32) * rng.uniform(1, 5)
    if flow or rng.random() < 0.55:
        image = to_bytes(pixels)
        before = motion.earlier(image, flow, 1) if flow else None
        return h264(image, quantiser=rng.triangular(17, 23, 34), rng=rng, before=before)
    return jpeg(to_bytes(pixels), int(rng.integers(50, 98)))


def _placing(side: int, rng: Rng) -> Pixels:
    """Back into the crop, with the wobble of MTCNN's points, and mirrored half of the time."""
    left, top, length = FACE_VIEW
    middle, scale = (side - 1) / 2, length / side * rng.uniform(0.96, 1.1)
    matrix = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 2.5), scale)
    matrix[:, 0] *= rng.choice([-1, 1])
    centre = np.array([left, top]) + (length - 1) / 2 + rng.normal(0, 3.5, 2)
    matrix[:, 2] = centre - matrix[:, :2] @ [middle, middle]
    return matrix


def _place(pixels: Pixels, placing: Pixels) -> Pixels:
    return cv2.warpAffine(pixels, placing, (CROP.size, CROP.size), borderMode=cv2.BORDER_REFLECT)


def _pose(points: Pixels) -> Pixels:
    centred = points - points.mean(axis=0)
    pose: Pixels = centred.ravel() / np.linalg.norm(centred)
    return pose


def _choose(poses: Pixels, like: Canvas | None, rng: Rng) -> int:
    if like is None:
        return int(rng.integers(len(poses)))
    tried = rng.integers(len(poses), size=_DONORS_TRIED)
    return int(tried[np.argmax(poses[tried] @ _pose(like.points))])
