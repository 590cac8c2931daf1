"""Workers with a deadline, which read a video again for its faces, a clip or a comparison."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeVar

import cv2

from facesift.analysis.analyze import analyze
from facesift.core.errors import FacesiftError, VideoError
from facesift.core.records import Cause, Result, Video
from facesift.core.retry import Retry
from facesift.core.settings import Settings
from facesift.executors.pool import Pool
from facesift.executors.processes import local_processes
from facesift.executors.protocol import Failure
from facesift.faces.extraction import FaceExtractor
from facesift.inference.scorer import Model, Scorers, open_scorers
from facesift.jobs.dispatcher import Dispatcher
from facesift.media.clip import encode_clip, shown_size
from facesift.media.reader import read_video
from facesift.media.sound import read_sound
from facesift.storage.inputs import INTERACTIVE_RETRY_S, open_input
from facesift.storage.s3 import S3
from facesift.web.pictures.cache import Made
from facesift.web.pictures.pairs import Edit, compared
from facesift.web.pictures.rereading import Pictures, Request, pictures_of, reread, unreadable

T = TypeVar("T")


class Viewers:
    """Threads may share them. A video that hangs or crashes one gets a problem and no pictures."""

    def __init__(self, count: int, timeout_s: float, *, requester_pays: bool = False) -> None:
        workers = local_processes(partial(Viewer, requester_pays))
        self._dispatcher = Dispatcher[Any, Any](
            lambda: closing(Pool(workers, count, timeout_s)), "The server is stopping."
        )
        self.close = self._dispatcher.close

    def pictures(self, request: Request) -> Pictures:
        return self._ask(partial(Viewer.pictures, request=request), partial(Pictures, {}, {}))

    def clip(self, video: Video, start_s: float, length_s: float) -> Made:
        """Of a still, it is the picture."""
        task = partial(Viewer.clip, wanted=video, start_s=start_s, length_s=length_s)
        return self._ask(task, partial(Made, b"", ""))

    def compared(self, one: Edit, other: Edit, *, mirrored: bool) -> dict[str, Any]:
        task = partial(Viewer.compared, one=one, other=other, mirrored=mirrored)
        return self._ask(task, lambda problem: {"face": None, "problem": problem})

    def screened(self, video: Video, model: Model) -> Result:
        """With the default settings. Nothing is stored."""
        task = partial(Viewer.screened, video=video, model=model)
        return self._ask(task, partial(Result.failure, Cause.WORKER_CRASH))

    def _ask(self, task: Callable[["Viewer"], T], failed: Callable[[str], T]) -> T:
        made: T | Failure = self._dispatcher.submit(task).result()
        return failed(unreadable(made.detail.split(";")[0])) if isinstance(made, Failure) else made


class Viewer:
    """What each worker holds."""

    def __init__(self, requester_pays: bool) -> None:
        cv2.setNumThreads(1)
        self._s3 = S3(Retry(INTERACTIVE_RETRY_S), requester_pays=requester_pays)
        self._models: dict[str, Model] = {}
        self._scorers = lru_cache(2)(lambda key: open_scorers(self._models[key]))

    def __call__(self, task: Callable[["Viewer"], T]) -> T:
        return task(self)

    def pictures(self, request: Request) -> Pictures:
        found = reread(request, self._s3)
        if request.model is None or not found.cuttings:
            return pictures_of(found, {})
        try:
            return pictures_of(found, self._scorers_of(request.model))
        except FacesiftError as error:
            return pictures_of(replace(found, problem=f"No heat maps. {error}"), {})

    def clip(self, wanted: Video, start_s: float, length_s: float) -> Made:
        try:
            with open_input(wanted, self._s3) as file, read_video(file) as video:
                if video.duration_s:
                    sound = read_sound(file, start_s, length_s) if video.is_one_part else None
                    kind = "video/webm" if sound is None else "video/webm; codecs=vp8,opus"
                    return Made(encode_clip(video, start_s, length_s, sound), kind)
                image = next(video.frames_near([0])).image[..., ::-1]
        except Exception as error:  # whatever it is, it costs this clip alone
            return Made(b"", "", unreadable(error))
        small = cv2.resize(image, shown_size(image), interpolation=cv2.INTER_AREA)
        return Made(cv2.imencode(".png", small)[1].tobytes(), "image/png")

    def compared(self, one: Edit, other: Edit, mirrored: bool) -> dict[str, Any]:
        try:
            return compared(one, other, self._s3, mirrored=mirrored)
        except Exception as error:  # whatever it is, it costs this pair alone
            return {"face": None, "problem": unreadable(error)}

    def screened(self, video: Video, model: Model) -> Result:
        try:
            with open_input(video, self._s3) as file:
                return analyze(file, FaceExtractor(Settings()), {"": self._scorers_of(model)})[""]
        except VideoError as error:
            return Result.failure(error.cause, str(error))

    def _scorers_of(self, model: Model) -> Scorers:
        self._models[model.card.sha256] = model
        return self._scorers(model.card.sha256)
