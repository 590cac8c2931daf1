"""Workers with a deadline, which read a video again for its faces or for a clip."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeVar

import cv2

from facesift.core.errors import FacesiftError
from facesift.core.records import Video
from facesift.core.retry import Retry
from facesift.executors.pool import Pool
from facesift.executors.processes import local_processes
from facesift.executors.protocol import Failure
from facesift.inference.scorer import Model, open_scorers
from facesift.jobs.dispatcher import Dispatcher
from facesift.media.clip import encode_clip, shown_size
from facesift.media.reader import read_video
from facesift.storage.inputs import INTERACTIVE_RETRY_S, open_input
from facesift.storage.s3 import S3
from facesift.web.pictures.cache import Made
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
        self._models[request.model.card.sha256] = request.model
        try:
            return pictures_of(found, self._scorers(request.model.card.sha256))
        except FacesiftError as error:
            return pictures_of(replace(found, problem=f"No heat maps. {error}"), {})

    def clip(self, wanted: Video, start_s: float, length_s: float) -> Made:
        try:
            with open_input(wanted, self._s3) as file, read_video(file) as video:
                if video.duration_s:
                    return Made(encode_clip(video, start_s, length_s), "video/webm")
                image = next(video.frames_near([0])).image[..., ::-1]
        except Exception as error:  # whatever it is, it costs this clip alone
            return Made(b"", "", unreadable(error))
        small = cv2.resize(image, shown_size(image), interpolation=cv2.INTER_AREA)
        return Made(cv2.imencode(".png", small)[1].tobytes(), "image/png")
