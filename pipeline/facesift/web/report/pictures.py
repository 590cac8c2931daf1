"""Faces and heat maps as the page embeds them, from several videos at once."""

import base64
import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

import cv2
import numpy as np

from facesift.core.records import Floats, Image
from facesift.executors.machine import choose_workers
from facesift.executors.pool import Pool
from facesift.executors.processes import local_processes
from facesift.executors.protocol import Failure
from facesift.inference.inputs import Input
from facesift.inference.scorer import Scorers
from facesift.web.report.rereading import Request, Reread, Rereader, failed

_FACE_PX, _FACE_QUALITY = 256, 80
_HEAT_PX = 48
_MOST_READERS = 8
_VIDEOS_WORTH_A_READER = 8


@dataclass(frozen=True)
class Pictures:
    faces: dict[int, str]  # data URIs, by place in the request
    heatmaps: dict[tuple[Input, int], str]
    problem: str | None


def take_pictures(
    requests: Sequence[Request],
    scorers: Scorers,
    timeout_s: float,
    make_reader: Callable[[], Callable[[Request], Reread]] = Rereader,
) -> Generator[Pictures, None, None]:
    """In order. A video that hangs or crashes its reader gets a problem and no pictures."""
    count = min(
        _MOST_READERS, choose_workers(None), math.ceil(len(requests) / _VIDEOS_WORTH_A_READER)
    )
    taken: dict[int, Pictures] = {}
    with closing(Pool[Request, Reread](local_processes(make_reader), count, timeout_s)) as pool:
        outcomes = pool.run(requests)
        for request in requests:
            while id(request) not in taken:
                done, outcome = next(outcomes)
                reread = failed(outcome.detail) if isinstance(outcome, Failure) else outcome
                taken[id(done)] = pictures_of(reread, scorers)
            yield taken.pop(id(request))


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
    return _data_uri(np.asarray(small), _FACE_QUALITY)


def _heatmap(values: Floats) -> str:
    """On one scale for all faces, so that a quiet map does not look alarming."""
    if values.min() < 0 or values.max() > 1:  # log-odds
        values = (1 + np.tanh(values / 2)) / 2
    small = cv2.resize(
        values.astype(np.float32), (_HEAT_PX, _HEAT_PX), interpolation=cv2.INTER_AREA
    )
    levels = np.rint(small * 255).astype(np.uint8)
    return _data_uri(np.asarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)), 90)


def _data_uri(bgr: Image, quality: int) -> str:
    _, data = cv2.imencode(".webp", bgr, [cv2.IMWRITE_WEBP_QUALITY, quality])
    return f"data:image/webp;base64,{base64.b64encode(data.tobytes()).decode()}"
