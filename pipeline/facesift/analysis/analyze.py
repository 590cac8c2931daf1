"""One input's whole path: bytes, frames, faces, tracks, scores, results."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import BinaryIO

from facesift.analysis.evidence import Evidence
from facesift.analysis.provenance import read_provenance
from facesift.core.errors import ModelError
from facesift.core.records import Cause, Result
from facesift.faces.extraction import FaceExtractor
from facesift.inference.scorer import Scorer
from facesift.media.reader import read_video


def analyze(
    file: BinaryIO, extractor: FaceExtractor, scorers: Mapping[str, Scorer], trust_list: str = ""
) -> dict[str, Result]:
    """A result for each of `scorers`. Raises a `VideoError` if the file cannot be screened.

    Faces are scored while the file is read, so memory does not grow with its length.
    """
    evidence, clock = Evidence(extractor.settings), _StageClock()
    results: dict[str, Result] = {}
    with ExitStack() as stack:
        streams = {
            model: stack.enter_context(closing(scorer.stream()))
            for model, scorer in scorers.items()
        }

        @contextmanager
        def scoring(model: str) -> Iterator[None]:
            """A model that fails drops out, and the others go on."""
            try:
                with clock.timing(model):
                    yield
            except ModelError as error:
                results[model] = Result.failure(Cause.MODEL_FAILED, str(error))
                del streams[model]

        with read_video(file) as video:
            for faces in extractor.extract(video):
                clock.seconds["detect"] += faces.detect_s
                with clock.timing("detect"):
                    tracks = evidence.add(faces)
                for model, stream in list(streams.items()):
                    with scoring(model):
                        stream.add(faces.crops, tracks)
        decode_s, scores = clock.unaccounted_s, {}
        for model, stream in list(streams.items()):
            with scoring(model):
                scores[model] = stream.finish()

    for model, stream in streams.items():
        results[model] = replace(
            evidence.result(scores[model], video.duration_s, video.damage, video.remarks),
            embeddings=stream.mean_embeddings(),
            decode_s=decode_s,
            detect_s=clock.seconds["detect"],
            score_s=clock.seconds[model] if len(scores[model]) else None,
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
