"""One input's whole path: bytes, frames, faces, tracks, scores, results."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import BinaryIO

from facesift.analysis.evidence import Evidence
from facesift.analysis.provenance import read_provenance
from facesift.analysis.waiting import WaitingFaces
from facesift.core.errors import ModelError
from facesift.core.records import Cause, Result
from facesift.faces.extraction import FaceExtractor
from facesift.inference.scorer import Scorer
from facesift.media.reader import read_video


def analyze(
    file: BinaryIO, extractor: FaceExtractor, scorers: Mapping[str, Scorer], trust_list: str = ""
) -> dict[str, Result]:
    """A result for each of `scorers`. Raises a `VideoError` if the file cannot be screened.

    Only so many faces wait to be scored, so memory does not grow with the length of the file.
    """
    evidence, clock = Evidence(extractor.settings), _StageClock()
    waiting = WaitingFaces(extractor.settings)
    scores: dict[str, list[float]] = {model: [] for model in scorers}
    results: dict[str, Result] = {}
    with ExitStack() as stack:
        streams = {
            model: stack.enter_context(closing(scorer.stream()))
            for model, scorer in scorers.items()
        }

        def score_waiting_faces() -> None:
            """A model that fails drops out, and the others go on."""
            for model, stream in list(streams.items()):
                try:
                    with clock.timing(model):
                        scores[model] += waiting.scores(stream).tolist()
                except ModelError as error:
                    results[model] = Result.failure(Cause.MODEL_FAILED, str(error))
                    del streams[model]
            waiting.clear()

        with read_video(file) as video:
            for faces in extractor.extract(video):
                clock.seconds["detect"] += faces.detect_s
                with clock.timing("detect"):
                    waiting.add(faces, evidence.add(faces))
                if waiting.is_full:
                    score_waiting_faces()
        decode_s = clock.unaccounted_s
        score_waiting_faces()

    for model, stream in streams.items():
        results[model] = replace(
            evidence.result(scores[model], video.duration_s, video.damage, video.remarks),
            embeddings=stream.mean_embeddings(),
            decode_s=decode_s,
            detect_s=clock.seconds["detect"],
            score_s=clock.seconds[model] if scores[model] else None,
        )
    provenance = read_provenance(file, trust_list)
    for result in results.values():
        result.provenance = provenance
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
