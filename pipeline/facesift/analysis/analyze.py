"""One input's whole path: bytes, frames, faces, tracks, evidence, scores, results."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import BinaryIO

from facesift.analysis.closer_looks import LOOK_STEP_S, times_to_look_at
from facesift.analysis.scores import joined_embeddings
from facesift.analysis.sightings import Sightings
from facesift.core.errors import ModelError
from facesift.core.progress import PROGRESS
from facesift.core.records import Cause, Result
from facesift.core.settings import Settings
from facesift.evidence.kinds import KINDS
from facesift.faces.extraction import FaceExtractor, FrameFaces
from facesift.inference.inputs import Input
from facesift.inference.scorer import BatchingStream, Scorers
from facesift.media.reader import read_video
from facesift.provenance.markers import read_provenance


def analyze(
    file: BinaryIO, extractor: FaceExtractor, models: Mapping[str, Scorers], trust_list: str = ""
) -> dict[str, Result]:
    """A result for each of `models`. Raises a `VideoError` if the file cannot be screened.

    Only so much evidence waits to be scored, so memory does not grow with the length of the file.
    """
    settings, seen = extractor.settings, Sightings(extractor.settings)
    with ExitStack() as stack, read_video(file) as video:
        scoring = _Scoring(models, stack)
        PROGRESS.duration_s = video.duration_s or 0
        # Where recordings are joined, a frame says nothing of its neighbours.
        every_face = replace(settings, frames=None, every=LOOK_STEP_S)
        thorough = settings if video.is_one_part else every_face
        scoring.go_through(extractor.extract(video), seen, thorough, [*models])
        sightings = dict.fromkeys(models, seen)
        # Each model looks closer by its own scores, so that no other changes its result.
        for model in [*scoring.streams] if settings.follows_length and video.duration_s else ():
            if looks := times_to_look_at(
                *seen.scored(scoring.scores[model]), video.duration_s or 0
            ):
                sightings[model] = own = deepcopy(seen)
            for times_s in looks:
                frames = (f for f in video.frames_near(times_s) if not own.has_frame(f.time_s))
                own.look += 1
                scoring.go_through(map(extractor.for_video(), frames), own, every_face, [model])

    decode_s, results = scoring.unaccounted_s, scoring.failures
    for model, streams in scoring.streams.items():
        result = sightings[model].result(scoring.scores[model], video)
        results[model] = replace(
            result,
            embeddings=joined_embeddings(list(streams.values())),
            decode_s=decode_s,
            detect_s=scoring.seconds["detect"],
            score_s=scoring.seconds[model] if result.faces else None,
        )
    provenance = read_provenance(file, trust_list)
    for result in results.values():
        result.provenance = provenance
    return results


class _Scoring:
    """Every model's scores of one video. A model that fails drops out, and the others go on."""

    def __init__(self, models: Mapping[str, Scorers], stack: ExitStack) -> None:
        self.streams: dict[str, dict[Input, BatchingStream]] = {
            model: {taken: stack.enter_context(closing(s.stream())) for taken, s in scorers.items()}
            for model, scorers in models.items()
        }
        self.scores: dict[str, dict[Input, list[float]]] = {m: defaultdict(list) for m in models}
        self.failures: dict[str, Result] = {}
        self.seconds: defaultdict[str, float] = defaultdict(float)  # by model, and to detect
        self._started = time.perf_counter()

    @property
    def unaccounted_s(self) -> float:
        return time.perf_counter() - self._started - sum(self.seconds.values())

    def go_through(
        self, frames: Iterable[FrameFaces], seen: Sightings, settings: Settings, models: list[str]
    ) -> None:
        wanted = {taken for model in models for taken in self.streams.get(model, ())}
        kinds = {taken: KINDS[taken](settings) for taken in KINDS if taken in wanted}

        def score_what_waits(taken: Input) -> None:
            for model in (each for each in models if taken in self.streams.get(each, ())):
                try:
                    with self._timing(model):
                        scores = kinds[taken].scores(self.streams[model][taken])
                    self.scores[model][taken] += scores.tolist()
                except ModelError as error:
                    self.failures[model] = Result.failure(Cause.MODEL_FAILED, str(error))
                    del self.streams[model]
            kinds[taken].clear()

        for faces in frames:
            PROGRESS.reached_s = max(PROGRESS.reached_s, faces.time_s)
            self.seconds["detect"] += faces.detect_s
            with self._timing("detect"):
                tracks = seen.add(faces)
            for taken, kind in kinds.items():
                kind.add(faces, tracks)
                if kind.is_full:
                    score_what_waits(taken)
        for taken in kinds:
            score_what_waits(taken)

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - started
