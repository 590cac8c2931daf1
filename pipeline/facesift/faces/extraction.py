"""The faces of a video's sampled frames, cut out for scoring."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from facesift.core.records import Crops, Face, Floats, Frame
from facesift.core.settings import (
    CROP,
    DEFAULT_FRAMES,
    DEFAULT_GAP_S,
    LONGEST_UNSEEN_S,
    MAX_FACES_PER_FRAME,
    Sampling,
    Settings,
)
from facesift.faces.crop import Cutout
from facesift.faces.finder import FaceFinder, boxes_of
from facesift.faces.search import FaceSearch
from facesift.media.reader import VideoReader


@dataclass(frozen=True, kw_only=True)
class FrameFaces:
    """One sampled frame, with or without faces."""

    frame: Frame
    faces: list[Face]  # largest first
    cutouts: list[Cutout]
    dropped: int  # faces beyond the most that a frame may have
    too_small: int  # faces that were seen under the default minimum size
    detect_s: float

    @property
    def time_s(self) -> float:
        return self.frame.time_s

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, as displayed."""
        return self.frame.image.shape[1], self.frame.image.shape[0]

    @property
    def boxes(self) -> Floats:
        return boxes_of(self.faces)

    @property
    def points(self) -> Floats:
        return np.array([face.points for face in self.faces], np.float32).reshape(-1, 5, 2)

    @property
    def crops(self) -> Crops:
        crops = [cutout.crop() for cutout in self.cutouts]
        return np.array(crops, np.uint8).reshape(-1, CROP.size, CROP.size, 3)


class FaceExtractor:
    def __init__(self, settings: Settings) -> None:
        cv2.setNumThreads(1)
        self.settings = settings
        self._finder = FaceFinder()

    def extract(self, video: VideoReader) -> Iterator[FrameFaces]:
        return map(self.for_video(), self._frames(video))

    def for_video(self) -> Callable[[Frame], FrameFaces]:
        """To be called with each frame of one video, in order of time, or with one still."""
        return partial(self._faces, FaceSearch(self._finder, self.settings))

    def _faces(self, search: FaceSearch, frame: Frame) -> FrameFaces:
        started = time.perf_counter()
        seen = search.faces(frame)
        found = [face for face in seen if face.side >= self.settings.smallest_face]
        faces = found[:MAX_FACES_PER_FRAME]
        return FrameFaces(
            frame=frame,
            faces=faces,
            cutouts=[Cutout(frame.image, face.points) for face in faces],
            dropped=len(found) - len(faces),
            too_small=0 if self.settings.min_face else len(seen) - len(found),
            detect_s=time.perf_counter() - started,
        )

    def _frames(self, video: VideoReader) -> Iterator[Frame]:
        settings = self.settings
        if settings.every:
            return video.frames_every(settings.every, settings.sampling)
        if settings.frames:
            return video.frames(settings.frames, settings.sampling)
        # The keyframe that stands in for a wanted time can be a whole gap before it.
        gap_s = LONGEST_UNSEEN_S / 2 if settings.sampling is Sampling.KEYFRAMES else DEFAULT_GAP_S
        return video.frames_throughout(DEFAULT_FRAMES, gap_s, settings.sampling)
