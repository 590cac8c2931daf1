"""Cutting stored faces out of their video again. No face image is kept with the results."""

from dataclasses import dataclass

import cv2
import numpy as np

from facesift.core.errors import one_line
from facesift.core.records import Floats, Frame, Image, ScoredFace, Video
from facesift.core.retry import Retry
from facesift.core.settings import CROP
from facesift.evidence.motion.bursts import cut_bursts
from facesift.evidence.motion.maps import motion_maps
from facesift.faces import boxes as geometry
from facesift.faces.crop import crop_face
from facesift.inference.inputs import FACES, MOTION, Input
from facesift.media.reader import read_video
from facesift.storage.inputs import INTERACTIVE_RETRY_S, current_version, open_input
from facesift.storage.s3 import S3

CHANGED = "The video has changed since it was screened; screen it again."
_SAME_FRAME_S = 1e-3


@dataclass(frozen=True, kw_only=True)
class Request:
    video: Video
    size: tuple[int, int]  # what the boxes are measured in
    faces: list[ScoredFace]


@dataclass(frozen=True)
class Cutting:
    image: Image
    inputs: dict[Input, Image | Floats]  # to draw heat maps from


@dataclass(frozen=True)
class Reread:
    cuttings: dict[int, Cutting]  # by place in the request
    problem: str | None = None


class Rereader:
    def __init__(self, *, requester_pays: bool = False) -> None:
        self._s3 = S3(Retry(INTERACTIVE_RETRY_S), requester_pays=requester_pays)
        cv2.setNumThreads(1)

    def __call__(self, request: Request) -> Reread:
        try:
            version = current_version(request.video.uri, self._s3)
            if not version:
                return Reread({}, "The video has gone, or is forbidden, since it was screened.")
            if version != request.video.version:
                return Reread({}, CHANGED)
            cuttings = self._cut_all(request)
        except Exception as error:  # whatever it is, it costs this video's pictures alone
            return failed(one_line(error) or type(error).__name__)
        if len(cuttings) < len(request.faces):
            return Reread(cuttings, "Some of its frames could not be read again.")
        return Reread(cuttings)

    def _cut_all(self, request: Request) -> dict[int, Cutting]:
        cuttings = {}
        with open_input(request.video, self._s3) as file, read_video(file) as video:
            for frame in video.frames_near(sorted({face.time_s for face in request.faces})):
                cuttings.update(_cut(frame, request))
        return cuttings


def _cut(frame: Frame, request: Request) -> dict[int, Cutting]:
    scale = np.divide(frame.image.shape[1::-1], request.size)
    cuttings, moving = {}, {}
    for place, stored in enumerate(request.faces):
        if abs(stored.time_s - frame.time_s) > _SAME_FRAME_S:
            continue
        if stored.points is None:  # before format 4, rows did not say how a crop was cut
            cuttings[place] = Cutting(_around(frame.image, np.tile(scale, 2) * stored.box), {})
            continue
        points = np.reshape(stored.points, (5, 2)) * scale
        crop = crop_face(frame.image, points)
        cuttings[place] = Cutting(crop, {FACES: crop})
        if stored.motion_score is not None:
            moving[place] = points
    for place, burst in cut_bursts(frame, moving).items():
        cuttings[place].inputs[MOTION] = motion_maps(burst)
    return cuttings


def failed(cause: str) -> Reread:
    return Reread({}, f"The video could not be read again: {cause}.")


def _around(image: Image, box: Floats) -> Image:
    side = max(1, round(float(geometry.sizes(box).max()) * (1 + 2 * CROP.margin)))
    patch = cv2.getRectSubPix(image, (side, side), ((box[:2] + box[2:]) / 2).tolist())
    return np.asarray(cv2.resize(patch, (CROP.size, CROP.size), interpolation=cv2.INTER_AREA))
