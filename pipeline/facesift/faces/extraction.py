"""The faces of a video's sampled frames, cropped for scoring."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from facesift.core.records import Crops, Floats, Frame
from facesift.core.settings import CROP, MAX_FACES_PER_FRAME, Settings
from facesift.faces.crop import crop_face
from facesift.faces.finder import FaceFinder
from facesift.media.reader import VideoReader


@dataclass(frozen=True, kw_only=True)
class FrameFaces:
    """One sampled frame, with or without faces."""

    time_s: float
    size: tuple[int, int]  # width and height, as displayed
    boxes: Floats  # [N, 4], largest first
    points: Floats  # [N, 5, 2], which the crops are aligned by
    crops: Crops  # [N, 384, 384, 3]
    dropped: int  # faces beyond the most that a frame may have
    detect_s: float


class FaceExtractor:
    def __init__(self, settings: Settings) -> None:
        cv2.setNumThreads(1)
        self.settings = settings
        self._finder = FaceFinder()

    def extract(self, video: VideoReader) -> Iterator[FrameFaces]:
        for frame in self._frames(video):
            started = time.perf_counter()
            height, width = frame.image.shape[:2]
            found = self._finder.find(frame.image, self.settings.min_face_in(width, height))
            faces = found[:MAX_FACES_PER_FRAME]
            crops = [crop_face(frame.image, face.points) for face in faces]
            yield FrameFaces(
                time_s=frame.time_s,
                size=(width, height),
                boxes=np.array([face.box for face in faces], np.float32).reshape(-1, 4),
                points=np.array([face.points for face in faces], np.float32).reshape(-1, 5, 2),
                crops=np.array(crops, np.uint8).reshape(-1, CROP.size, CROP.size, 3),
                dropped=len(found) - len(faces),
                detect_s=time.perf_counter() - started,
            )

    def _frames(self, video: VideoReader) -> Iterator[Frame]:
        settings = self.settings
        if settings.every:
            return video.frames_every(settings.every, settings.sampling)
        return video.frames(settings.frames, settings.sampling)
