"""What a job's worker does with a task: it opens the input, and has it analysed."""

import time
from collections.abc import Sequence
from pathlib import Path

from facesift.core.errors import UnavailableError, VideoError
from facesift.core.records import Cause, HealthCheck, Result, Task
from facesift.core.retry import DEFAULT_RETRY_S, Retry
from facesift.core.settings import Settings
from facesift.inference.scorer import Model, blank, open_scorers
from facesift.storage.inputs import open_input, sha256_of
from facesift.storage.s3 import S3
from facesift.storage.uploads import where_stored


class TaskHandler:
    """The decoder and the detector are imported only here, in the worker, and never by a host."""

    def __init__(
        self,
        models: Sequence[Model],
        settings: Settings,
        retry_s: float = DEFAULT_RETRY_S,
        requester_pays: bool = False,
        spool: Path | None = None,
        trust_list: str = "",
    ) -> None:
        from facesift.faces.extraction import FaceExtractor

        self._s3 = S3(Retry(retry_s, has_answered=True), requester_pays=requester_pays)
        self._spool, self._extractor = spool, FaceExtractor(settings)
        self._trust_list = trust_list
        self._models = {model.card.sha256: open_scorers(model) for model in models}

    def __call__(self, task: Task | HealthCheck) -> dict[str, Result]:
        """Results by model hash. A fault of the video's is a result too."""
        from facesift.analysis.analyze import analyze

        if isinstance(task, HealthCheck):
            for scorers in self._models.values():
                for taken, scorer in scorers.items():
                    scorer.score(blank(taken))
            return self(task.known_good) if task.known_good else {}
        models = {model: self._models[model] for model in task.models}
        sha256, started, reading_s = None, time.perf_counter(), 0.0
        try:
            with open_input(where_stored(task.video, self._spool), self._s3) as file:
                sha256, reading_s = sha256_of(file), time.perf_counter() - started
                results = analyze(file, self._extractor, models, self._trust_list)
        except VideoError as error:
            sha256 = None if isinstance(error, UnavailableError) else sha256  # it may have changed
            results = dict.fromkeys(task.models, Result.failure(error.cause, str(error)))
        except MemoryError:
            detail = "it needs more memory than a worker may use; screen a smaller copy"
            results = dict.fromkeys(task.models, Result.failure(Cause.OUT_OF_MEMORY, detail))
        for result in results.values():
            result.sha256 = sha256
            result.decode_s = result.decode_s and result.decode_s + reading_s
        return results
