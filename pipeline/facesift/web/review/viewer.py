"""What a worker does for the pages: it reads a video again, for its faces or for a clip."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2

from facesift.core.errors import FacesiftError, one_line
from facesift.core.records import Video
from facesift.core.retry import Retry
from facesift.inference.scorer import Model, Scorers, open_scorers
from facesift.media.clip import encode_clip, shown_size
from facesift.media.reader import read_video
from facesift.storage.inputs import INTERACTIVE_RETRY_S, open_input
from facesift.storage.s3 import S3
from facesift.web.report.pictures import Pictures, pictures_of
from facesift.web.report.rereading import Request, Rereader, failed


@dataclass(frozen=True)
class FacesWanted:
    request: Request
    model: Model | None  # for heat maps


@dataclass(frozen=True)
class ClipWanted:
    video: Video
    start_s: float
    length_s: float


@dataclass(frozen=True)
class Clip:
    """Of a still, it is the picture."""

    data: bytes = b""
    media_type: str = ""
    problem: str | None = None


class Viewer:
    def __init__(self, *, requester_pays: bool) -> None:
        self._s3 = S3(Retry(INTERACTIVE_RETRY_S), requester_pays=requester_pays)
        self._reread = Rereader(requester_pays=requester_pays)
        self._models: dict[str, Model] = {}
        self._scorers: Callable[[str], Scorers]
        self._scorers = lru_cache(2)(lambda key: open_scorers(self._models[key]))

    def __call__(self, task: FacesWanted | ClipWanted) -> Pictures | Clip:
        return self._pictures(task) if isinstance(task, FacesWanted) else self._clip(task)

    def _pictures(self, task: FacesWanted) -> Pictures:
        reread = self._reread(task.request)
        if task.model is None or not reread.cuttings:
            return pictures_of(reread, {})
        self._models[task.model.card.sha256] = task.model
        try:
            return pictures_of(reread, self._scorers(task.model.card.sha256))
        except FacesiftError as error:
            return pictures_of(replace(reread, problem=f"No heat maps. {error}"), {})

    def _clip(self, task: ClipWanted) -> Clip:
        try:
            with open_input(task.video, self._s3) as file, read_video(file) as video:
                if video.duration_s:
                    return Clip(encode_clip(video, task.start_s, task.length_s), "video/webm")
                image = next(video.frames_near([0])).image[..., ::-1]
        except Exception as error:  # whatever it is, it costs this clip alone
            return Clip(problem=failed(one_line(error) or type(error).__name__).problem)
        small = cv2.resize(image, shown_size(image), interpolation=cv2.INTER_AREA)
        return Clip(cv2.imencode(".png", small)[1].tobytes(), "image/png")
