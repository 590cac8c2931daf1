"""One video in, one result for each model out. Nothing here knows of Ray."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import cv2
import numpy as np

from facesift.bundle import Bundle
from facesift.config import MAX_FACES_PER_FRAME, Settings
from facesift.errors import VideoError
from facesift.faces.crop import crop_face
from facesift.faces.finder import FaceFinder
from facesift.faces.tracks import Tracker
from facesift.records import Frame, Result, ScoredFace, Status, Task
from facesift.scoring.aggregation import video_score
from facesift.scoring.in_process import InProcessScorer
from facesift.scoring.scorer import Scorer
from facesift.sources.uris import uri_to_path
from facesift.video.reader import open_video


class Screener:
    def __init__(self, bundles: Sequence[Bundle], settings: Settings) -> None:
        cv2.setNumThreads(1)
        self._settings = settings
        self._finder = FaceFinder()
        self._scorers = {bundle.card.sha256: InProcessScorer(bundle) for bundle in bundles}

    def __call__(self, task: Task) -> dict[str, Result]:
        """Results by model hash. A fault of the video's is a result too."""
        try:
            return self._screen(task)
        except VideoError as error:
            failure = Result(status=error.status, detail=str(error))
        except MemoryError:
            detail = "it needs more memory than a worker may use; screen a smaller copy"
            failure = Result(status=Status.TOO_LARGE, detail=detail)
        return dict.fromkeys(task.models, failure)

    def _screen(self, task: Task) -> dict[str, Result]:
        scorers = {model: self._scorers[model] for model in task.models}
        evidence = _Evidence(self._finder, scorers, self._settings)
        with open_video(uri_to_path(task.video.uri)) as video:
            for frame in video.frames(self._settings.frames):
                evidence.add(frame)
            return evidence.results(video.duration_s, video.damage)


class _Evidence:
    """One video's scored faces so far. No picture is kept."""

    def __init__(
        self, finder: FaceFinder, scorers: Mapping[str, Scorer], settings: Settings
    ) -> None:
        self._finder, self._scorers, self._settings = finder, scorers, settings
        self._tracker = Tracker()
        self._frames: dict[str, list[list[ScoredFace]]] = {model: [] for model in scorers}
        self._sampled = self._dropped = 0
        self._size = (0, 0)
        self._started = time.perf_counter()
        self._seconds: defaultdict[str, float] = defaultdict(float)

    def add(self, frame: Frame) -> None:
        height, width = frame.image.shape[:2]
        if not self._sampled:
            self._size = width, height
        self._sampled += 1
        with self._timed("detect"):
            found = self._finder.find(frame.image, self._settings.min_face_in(width, height))
            faces = found[:MAX_FACES_PER_FRAME]
            self._dropped += len(found) - len(faces)
            # Where the resolution changes part way, boxes stay in the first frame's pixels.
            to_first = np.tile(np.divide(self._size, (width, height), dtype=np.float32), 2)
            limits = np.tile(np.array(self._size, np.float32), 2)
            boxes = [np.clip(face.box * to_first, 0, limits) for face in faces]
            tracks = self._tracker.link(boxes)
            if not faces:
                return
            crops = np.stack([crop_face(frame.image, face.points) for face in faces])
        for model, scorer in self._scorers.items():
            with self._timed(model):
                scores = scorer.score(crops).tolist()
            self._frames[model].append(
                [
                    ScoredFace(frame.time_s, track, box.tolist(), score)
                    for track, box, score in zip(tracks, boxes, scores, strict=True)
                ]
            )

    def results(self, duration_s: float, damage: str | None) -> dict[str, Result]:
        remarks = [damage] if damage else []
        if self._dropped:
            remarks.append(
                f"only the {MAX_FACES_PER_FRAME} largest faces of a frame were scored; "
                f"{self._dropped} were left out"
            )
        if not any(self._frames.values()):
            smallest = self._settings.min_face_in(*self._size)
            remarks.append(f"no face of {smallest:.0f} px or more in {self._sampled} frames")
        faceless = Result(
            status=Status.NO_FACE,
            detail="; ".join(remarks) or None,
            partial=damage is not None,
            frames_sampled=self._sampled,
            faces_dropped=self._dropped,
            duration_s=duration_s,
            width=self._size[0],
            height=self._size[1],
            decode_s=time.perf_counter() - self._started - sum(self._seconds.values()),
            detect_s=self._seconds["detect"],
        )
        return {model: self._with_faces(faceless, model) for model in self._scorers}

    def _with_faces(self, faceless: Result, model: str) -> Result:
        frames = self._frames[model]
        if not frames:
            return faceless
        return replace(
            faceless,
            status=Status.SCORED,
            score=video_score([face.score for face in faces] for faces in frames),
            frames_scored=len(frames),
            score_s=self._seconds[model],
            faces=[face for faces in frames for face in faces],
        )

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._seconds[stage] += time.perf_counter() - started
