"""One input's whole path: bytes, frames, faces, tracks, evidence, scores, results."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import BinaryIO

from facesift.analysis.scores import joined_embeddings
from facesift.analysis.sightings import Sightings
from facesift.core.errors import ModelError
from facesift.core.records import Cause, Result
from facesift.evidence.kinds import KINDS
from facesift.faces.extraction import FaceExtractor
from facesift.inference.inputs import Input
from facesift.inference.scorer import Scorers
from facesift.media.reader import read_video
from facesift.provenance.markers import read_provenance


def analyze(
    file: BinaryIO, extractor: FaceExtractor, models: Mapping[str, Scorers], trust_list: str = ""
) -> dict[str, Result]:
    """A result for each of `models`. Raises a `VideoError` if the file cannot be screened.

    Only so much evidence waits to be scored, so memory does not grow with the length of the file.
    """
    sightings, clock = Sightings(extractor.settings), _StageClock()
    wanted = {taken for scorers in models.values() for taken in scorers}
    kinds = {taken: KINDS[taken](extractor.settings) for taken in KINDS if taken in wanted}
    scores: dict[str, dict[Input, list[float]]] = {model: defaultdict(list) for model in models}
    results: dict[str, Result] = {}
    with ExitStack() as stack:
        streams = {
            model: {taken: stack.enter_context(closing(s.stream())) for taken, s in scorers.items()}
            for model, scorers in models.items()
        }

        def score_what_waits() -> None:
            """A model that fails drops out, and the others go on."""
            for model in list(streams):
                try:
                    with clock.timing(model):
                        for taken, stream in streams[model].items():
                            scores[model][taken] += kinds[taken].scores(stream).tolist()
                except ModelError as error:
                    results[model] = Result.failure(Cause.MODEL_FAILED, str(error))
                    del streams[model]
            for kind in kinds.values():
                kind.clear()

        with read_video(file) as video:
            for faces in extractor.extract(video):
                clock.seconds["detect"] += faces.detect_s
                with clock.timing("detect"):
                    tracks = sightings.add(faces)
                for kind in kinds.values():
                    kind.add(faces, tracks)
                if any(kind.is_full for kind in kinds.values()):
                    score_what_waits()
        decode_s = clock.unaccounted_s
        score_what_waits()

    for model, own in streams.items():
        result = sightings.result(scores[model], video.duration_s, video.damage, video.remarks)
        results[model] = replace(
            result,
            embeddings=joined_embeddings(list(own.values())),
            decode_s=decode_s,
            detect_s=clock.seconds["detect"],
            score_s=clock.seconds[model] if result.faces else None,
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
