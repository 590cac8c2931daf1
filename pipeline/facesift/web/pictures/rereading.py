"""Cutting stored faces out of their video again, and drawing them and their heat maps for a page.

No face image is kept with the results.
"""

import base64
from dataclasses import dataclass

import cv2
import numpy as np

from facesift.core.errors import one_line
from facesift.core.records import Floats, Frame, Image, ScoredFace, Video
from facesift.core.settings import CROP
from facesift.evidence.motion.bursts import cut_bursts
from facesift.evidence.motion.maps import motion_maps
from facesift.faces import boxes as geometry
from facesift.faces.crop import crop_face
from facesift.inference.inputs import FACES, MOTION, Input
from facesift.inference.scorer import Model, Scorers
from facesift.media.reader import read_video
from facesift.storage.inputs import current_version, open_input
from facesift.storage.s3 import S3

CHANGED = "The video has changed since it was screened; screen it again."
_SAME_FRAME_S = 1e-3
_FACE_PX, _FACE_QUALITY = 256, 80
_HEAT_PX = 48


@dataclass(frozen=True, kw_only=True)
class Request:
    video: Video
    size: tuple[int, int]  # what the boxes are measured in
    faces: list[ScoredFace]
    model: Model | None = None  # for heat maps


@dataclass(frozen=True)
class Cutting:
    image: Image
    inputs: dict[Input, Image | Floats]  # to draw heat maps from


@dataclass(frozen=True)
class Reread:
    cuttings: dict[int, Cutting]  # by place in the request
    problem: str | None = None


def reread(request: Request, s3: S3) -> Reread:
    cuttings = {}
    try:
        version = current_version(request.video.uri, s3)
        if not version:
            return Reread({}, "The video has gone, or is forbidden, since it was screened.")
        if version != request.video.version:
            return Reread({}, CHANGED)
        with open_input(request.video, s3) as file, read_video(file) as video:
            for frame in video.frames_near(sorted({face.time_s for face in request.faces})):
                cuttings.update(_cut(frame, request))
    except Exception as error:  # whatever it is, it costs this video's pictures alone
        return Reread({}, unreadable(error))
    is_whole = len(cuttings) == len(request.faces)
    return Reread(cuttings, None if is_whole else "Some of its frames could not be read again.")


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


def unreadable(cause: object) -> str:
    return f"The video could not be read again: {one_line(cause) or type(cause).__name__}."


def _around(image: Image, box: Floats) -> Image:
    side = max(1, round(float(geometry.sizes(box).max()) * (1 + 2 * CROP.margin)))
    patch = cv2.getRectSubPix(image, (side, side), ((box[:2] + box[2:]) / 2).tolist())
    return np.asarray(cv2.resize(patch, (CROP.size, CROP.size), interpolation=cv2.INTER_AREA))


@dataclass(frozen=True)
class Pictures:
    faces: dict[int, str]  # data URIs, by place in the request
    heatmaps: dict[tuple[Input, int], str]
    problem: str | None


def pictures_of(reread: Reread, scorers: Scorers) -> Pictures:
    heatmaps: dict[tuple[Input, int], str] = {}
    cuttings = reread.cuttings.items()
    for taken, scorer in scorers.items():
        inputs = {(taken, at): cut.inputs[taken] for at, cut in cuttings if taken in cut.inputs}
        if inputs and (maps := scorer.heatmaps(np.stack([*inputs.values()]))) is not None:
            heatmaps.update(zip(inputs, map(_heatmap, maps), strict=True))
    return Pictures({at: _face(cut.image) for at, cut in cuttings}, heatmaps, reread.problem)


def _face(crop: Image) -> str:
    small = cv2.resize(crop[..., ::-1], (_FACE_PX, _FACE_PX), interpolation=cv2.INTER_AREA)
    return data_uri(np.asarray(small), _FACE_QUALITY)


def _heatmap(values: Floats) -> str:
    """On one scale for all faces, so that a quiet map does not look alarming."""
    if values.min() < 0 or values.max() > 1:  # log-odds
        values = (1 + np.tanh(values / 2)) / 2
    small = cv2.resize(
        values.astype(np.float32), (_HEAT_PX, _HEAT_PX), interpolation=cv2.INTER_AREA
    )
    levels = np.rint(small * 255).astype(np.uint8)
    return data_uri(np.asarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)), 90)


def data_uri(bgr: Image, quality: int) -> str:
    _, data = cv2.imencode(".webp", bgr, [cv2.IMWRITE_WEBP_QUALITY, quality])
    return f"data:image/webp;base64,{base64.b64encode(data.tobytes()).decode()}"
