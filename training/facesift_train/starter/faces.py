"""The real faces: cropped by the screening pipeline from photographs and clips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from facesift.config import Settings
from facesift.errors import FacesiftError, VideoError
from facesift.faces.crop import TEMPLATE, crop_face, similarity
from facesift.faces.finder import FaceFinder
from facesift.records import Floats, Image
from facesift.sources.folders import VIDEO_EXTENSIONS
from facesift.video.reader import open_video

_PHOTO_EXTENSIONS = {".jpg", ".jpeg", ".png"}
_SECONDS_BETWEEN_FRAMES = 0.4
_MIN_CONFIDENCE = 0.99
_MIN_DETAIL = 0.22  # a face under about 45 px wide has nothing to forge


@dataclass(frozen=True, kw_only=True)
class RealFace:
    crop: Image
    points: Floats  # in the crop
    detail: float  # source pixels for each pixel of the crop
    is_photo: bool


def collect_faces(folders: Sequence[Path]) -> list[RealFace]:
    finder = FaceFinder()
    faces = []
    for image, is_photo in _images(folders):
        for face in finder.find(image, Settings().min_face_in(*image.shape[1::-1])):
            matrix = similarity(face.points, TEMPLATE)
            detail = 1 / float(np.hypot(*matrix[:, 0]))
            if face.confidence >= _MIN_CONFIDENCE and detail >= _MIN_DETAIL:
                points = face.points @ matrix[:, :2].T + matrix[:, 2]
                crop = crop_face(image, face.points)
                faces.append(RealFace(crop=crop, points=points, detail=detail, is_photo=is_photo))
    if len(faces) < 2:
        raise FacesiftError(
            f"Found {len(faces)} usable faces under --data; give folders of portraits or clips."
        )
    return faces


def _images(folders: Sequence[Path]) -> Iterator[tuple[Image, bool]]:
    for path in sorted(path for folder in folders for path in folder.rglob("*")):
        if path.suffix.lower() in _PHOTO_EXTENSIONS:
            photo = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
            if photo is None:
                raise FacesiftError(f"{path} is not a readable picture; replace or remove it.")
            yield np.asarray(photo), True
        elif path.suffix.lower() in VIDEO_EXTENSIONS:
            try:
                with open_video(path) as video:
                    count = max(1, round(video.duration_s / _SECONDS_BETWEEN_FRAMES))
                    yield from ((frame.image, False) for frame in video.frames(count))
            except VideoError as error:
                raise FacesiftError(f"{path}: {error}.") from error
