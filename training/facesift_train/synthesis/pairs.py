"""Training examples: a real face and its own forgery, alike in everything else."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from facesift.config import CROP
from facesift.faces.crop import TEMPLATE, crop_face, similarity
from facesift.records import Image
from facesift_train.synthesis.autoencoder import Autoencoder
from facesift_train.synthesis.camera import capture, publish
from facesift_train.synthesis.canvas import Canvas, Pixels, Rng, blur, ellipse, mix, smooth_noise
from facesift_train.synthesis.faces import RealFace
from facesift_train.synthesis.forgeries import forge
from facesift_train.synthesis.scenes import Pose, stage

# Clips show few people, at low resolution, so they get less than their share of frames would give.
_CLIP_SHARE = 0.1
_MACROBLOCK = 16


@dataclass(frozen=True)
class Pair:
    real: Image
    fake: Image
    mask: Pixels


class PairMaker:
    def __init__(self, faces: Sequence[RealFace], autoencoder: Autoencoder) -> None:
        self._photos = [face for face in faces if face.is_photo] or faces
        self._clips = [face for face in faces if not face.is_photo] or faces
        self._autoencoder = autoencoder

    def draw(self, rng: Rng) -> Pair:
        pool = self._clips if rng.random() < _CLIP_SHARE else self._photos
        face, donor = (each[int(rng.integers(len(each)))] for each in (pool, self._photos))
        detail = min(rng.triangular(0.28, 0.6, 1.05), face.detail * rng.uniform(1, 1.4))
        side = round(CROP.size * detail / _MACROBLOCK) * _MACROBLOCK
        pose, camera_seed = Pose.draw(rng), rng.integers(2**32)

        def film(person: RealFace) -> Canvas:
            return capture(stage(person, side, pose, rng), np.random.default_rng(camera_seed))

        real = film(face)
        fake, mask = forge(real, lambda: film(donor), self._autoencoder, rng)
        pictures = [real.pixels, fake.pixels]
        if rng.random() < 0.12:
            thing, cover = _obstacle(real, rng)
            pictures, mask = [mix(each, thing, cover) for each in pictures], mask * (1 - cover)
        # MTCNN's points wobble from frame to frame.
        points = real.points + rng.normal(0, 0.008 * side, (5, 2)) + rng.normal(0, 0.005 * side, 2)
        real_crop, fake_crop = (_crop(image, points) for image in publish(pictures, rng))
        mask = cv2.warpAffine(mask, similarity(points, TEMPLATE), (CROP.size, CROP.size))
        return Pair(real_crop, fake_crop, mask)


def _crop(image: Image, points: Pixels) -> Image:
    """A real frame goes on beyond the crop, so the canvas's edge must not show as black."""
    margin = len(image) // 8
    padded = cv2.copyMakeBorder(image, margin, margin, margin, margin, cv2.BORDER_REFLECT)
    return crop_face(np.asarray(padded), points + margin)


def _obstacle(canvas: Canvas, rng: Rng) -> tuple[Pixels, Pixels]:
    """A hand or a microphone: an edge across a face need not be a seam."""
    side = canvas.side
    centre = np.array([rng.uniform(0.2, 0.8), rng.uniform(0.75, 1)]) * side
    cover = blur(ellipse(side, centre, (rng.uniform(0.03, 0.12), rng.uniform(0.08, 0.2))), 1)
    skin = canvas.pixels[side // 2 : 3 * side // 4, side // 3 : 2 * side // 3].mean(axis=(0, 1))
    colour = skin if rng.random() < 0.5 else np.full(3, rng.uniform(10, 200), np.float32)
    return colour * (1 + 0.15 * smooth_noise(rng, side, 20)[..., None]), cover
