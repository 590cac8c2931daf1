"""Reading a video, and having every model score its faces while it is read."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from facesift.config import Settings
from facesift.errors import ModelError, VideoError
from facesift.patience import DEFAULT_PATIENCE_S, Patience
from facesift.records import Cause, HealthCheck, Result, Task
from facesift.scoring.scorer import Model, blank_crops
from facesift.screening.evidence import Evidence
from facesift.screening.spotter import Spotter
from facesift.storage.inputs import open_input
from facesift.storage.s3 import S3
from facesift.video.reader import read_video


class Screener:
    def __init__(
        self,
        models: Sequence[Model],
        settings: Settings,
        patience_s: float = DEFAULT_PATIENCE_S,
        requester_pays: bool = False,
    ) -> None:
        self._s3 = S3(Patience(patience_s, has_answered=True), requester_pays=requester_pays)
        self._settings = settings
        self._spotter = Spotter(settings)
        self._scorers = {model.card.sha256: model.open() for model in models}

    def __call__(self, task: Task | HealthCheck) -> dict[str, Result]:
        """Results by model hash. A fault of the video's is a result too."""
        if isinstance(task, HealthCheck):
            return self._check_health(task)
        try:
            return self._screen(task)
        except VideoError as error:
            failure = Result.failure(error.cause, str(error))
        except MemoryError:
            detail = "it needs more memory than a worker may use; screen a smaller copy"
            failure = Result.failure(Cause.OUT_OF_MEMORY, detail)
        return dict.fromkeys(task.models, failure)

    def _check_health(self, check: HealthCheck) -> dict[str, Result]:
        for scorer in self._scorers.values():
            scorer.score(blank_crops(1))
        return self(check.known_good) if check.known_good else {}

    def _screen(self, task: Task) -> dict[str, Result]:
        evidence, clock = Evidence(self._settings), _StageClock()
        results: dict[str, Result] = {}
        with ExitStack() as stack:
            streams = {
                model: stack.enter_context(closing(self._scorers[model].stream()))
                for model in task.models
            }

            @contextmanager
            def scoring(model: str) -> Iterator[None]:
                try:
                    with clock.timing(model):
                        yield
                except ModelError as error:
                    results[model] = Result.failure(Cause.MODEL_FAILED, str(error))
                    del streams[model]

            with open_input(task.video, self._s3) as file, read_video(file) as video:
                for sighting in self._spotter.sightings(video):
                    clock.seconds["detect"] += sighting.detect_s
                    with clock.timing("detect"):
                        tracks = evidence.add(sighting)
                    for model, stream in list(streams.items()):
                        with scoring(model):
                            stream.add(sighting.crops, tracks)
            decode_s, scores = clock.unaccounted_s, {}
            for model, stream in list(streams.items()):
                with scoring(model):
                    scores[model] = stream.finish()
        for model, stream in streams.items():
            results[model] = replace(
                evidence.result(scores[model], video.duration_s, video.damage),
                embeddings=stream.mean_embeddings(),
                decode_s=decode_s,
                detect_s=clock.seconds["detect"],
                score_s=clock.seconds[model] if len(scores[model]) else None,
            )
        return results


class _StageClock:
    def __init__(self) -> None:
        self._started = time.perf_counter()
        self.seconds: defaultdict[str, float] = defaultdict(float)

    @property
    def unaccounted_s(self) -> float:
        return time.perf_counter() - self._started - sum(self.seconds.values())

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - started
