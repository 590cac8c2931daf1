"""`evaluate`: a run or a bundle, measured on prepared datasets."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from facesift.core.errors import FacesiftError
from facesift.core.records import Floats, Image, Indices
from facesift.evaluation.statistics import Estimate
from facesift.inference.bundle import hash_file, load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import FACES, Input
from facesift_train.data.crops.aggregation import frame_scores, video_scores
from facesift_train.data.crops.layout import WHOLE_STILL
from facesift_train.data.crops.store import CropStore
from facesift_train.data.samples import FAKE, Split
from facesift_train.devices import best_device
from facesift_train.evaluate.robustness import DAMAGES, Damage
from facesift_train.models.scoring import Score, score_images, torch_scorer
from facesift_train.roc import Curve, estimate
from facesift_train.train import runs

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
# A video with no face stays in the count as one that is never flagged.
_UNSCORED = -1.0
_ROC_POINTS = 500

Estimates = dict[str, Estimate]


@dataclass(frozen=True, kw_only=True)
class Subject:
    name: str
    sha256: str
    crop: dict[str, Any]
    scorers: dict[Input, Score]
    takes_whole_stills: bool = False
    # The source videos that would flatter it in each split. A bundle does not carry them.
    seen: dict[Split, set[str]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Measured:
    dataset: str
    real_videos: int
    fake_videos: int
    unscored: dict[str, int]  # by status; they are among the videos above
    frames: int
    same_crop: bool  # as the model was trained on
    video: Estimates
    frame: Estimates | None  # None unless both classes have a face
    by_method: dict[str, Estimates]  # video level, each method against every real video
    robustness: dict[str, Estimates]  # video level
    roc: list[tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    model: str
    sha256: str
    split: Split
    whole_stills: bool
    datasets: list[Measured]
    format_version: int = FORMAT_VERSION


def open_subject(run_or_bundle: str) -> Subject:
    run = Path(run_or_bundle)
    if not runs.is_run(run):
        bundle = load_bundle(run_or_bundle)
        card = bundle.card
        scorers: dict[Input, Score] = {t: InProcessScorer(bundle, t).score for t in card.takes}
        if len(scorers) > 1:
            log.warning(
                "crops measure the appearance part of %s alone, and bursts its motion part; "
                "to measure the whole, use `facesift screen` and `facesift compare`",
                card.name,
            )
        return Subject(name=card.name, sha256=card.sha256, crop=card.crop, scorers=scorers)
    plan, model = runs.read_plan(run), runs.load_model(run)
    return Subject(
        name=run.resolve().name,
        sha256=hash_file(run / runs.WEIGHTS),
        crop=plan.crop,
        scorers={model.takes: torch_scorer(model, best_device())},
        takes_whole_stills=model.takes_whole_stills,
        seen={
            Split.VAL: {*plan.trained_sources},
            Split.TEST: {*plan.trained_sources, *plan.validated_sources},
        },
    )


def has_both_classes(store: CropStore, split: Split) -> bool:
    return len(set(store.videos["label"][store.videos["split"] == split].tolist())) == 2


def measure(
    subject: Subject,
    stores: Sequence[CropStore],
    split: Split = Split.TEST,
    *,
    robustness: bool = False,
    whole_stills: bool = False,
) -> Evaluation:
    for store in stores:
        if store.gives not in subject.scorers:
            how = "with" if store.gives == FACES else "without"
            raise FacesiftError(
                f"{subject.name} does not take what {store.folder} holds; prepare the videos {how} "
                "--bursts, into another folder."
            )
        if robustness and store.gives != FACES:
            raise FacesiftError("--robustness damages single faces; leave it out for bursts.")
        if not has_both_classes(store, split):
            raise FacesiftError(
                f"The {split} split of {store.folder} lacks real or fake videos; prepare both, or "
                "choose another --split."
            )
        if seen := store.sources(split) & subject.seen.get(split, set()):
            raise FacesiftError(
                f"{len(seen)} source videos in the {split} split of {store.folder}, such as "
                f"{min(seen)}, were used to train this run; fit again on the present splits or, "
                "if it is another dataset, prepare it from a folder of another name."
            )
        if whole_stills and not (subject.takes_whole_stills and store.about.crop == WHOLE_STILL):
            raise FacesiftError(
                "--whole-stills needs a CGFormer run that was trained on stills, and data "
                "prepared with --no-faces."
            )
    return Evaluation(
        model=subject.name,
        sha256=subject.sha256,
        split=split,
        whole_stills=whole_stills,
        datasets=[
            _Test(subject, store, split, whole_stills).measure(robustness) for store in stores
        ],
    )


class _Test:
    def __init__(self, subject: Subject, store: CropStore, split: Split, whole: bool) -> None:
        self._subject, self._store = subject, store
        self._load: Callable[[int], Image] = store.picture if whole else store.model_input
        self._rows = store.in_split(split)
        self._videos = np.flatnonzero(store.videos["split"] == split)
        self._is_fake = store.videos["label"] == FAKE

    def measure(self, robustness: bool) -> Measured:
        columns, videos = self._store.videos, self._videos
        faces = self._score_faces("as stored", None)
        of_frames, frames = frame_scores(self._store, self._rows, faces)
        scores = self._video_scores(faces)
        is_fake, methods = self._is_fake[videos], columns["method"][videos]
        false, true = Curve(scores, is_fake).curve()
        points = np.unique(np.linspace(0, len(false) - 1, _ROC_POINTS).astype(int))
        frames_have_both = len(set(self._is_fake[of_frames].tolist())) == 2
        return Measured(
            dataset=self._store.about.name,
            real_videos=int((~is_fake).sum()),
            fake_videos=int(is_fake.sum()),
            unscored=dict(Counter(columns["status"][videos][scores == _UNSCORED].tolist())),
            frames=len(frames),
            same_crop=self._subject.crop == self._store.about.crop,
            video=self._estimate(videos, scores),
            frame=self._estimate(of_frames, frames) if frames_have_both else None,
            by_method={
                method: self._estimate(videos[kept], scores[kept])
                for method in sorted(set(methods[is_fake]) - {""})
                for kept in [~is_fake | (methods == method)]
            },
            robustness={
                name: self._estimate(videos, self._video_scores(self._score_faces(name, damage)))
                for name, damage in DAMAGES.items()
                if robustness
            },
            roc=list(zip(false[points].tolist(), true[points].tolist(), strict=True)),
        )

    def _score_faces(self, condition: str, damage: Damage | None) -> Floats:
        def load(row: int) -> Image:
            image = self._load(row)
            return damage(image, np.random.default_rng(row)) if damage else image

        log.info("scoring %d crops of %s, %s", len(self._rows), self._store.about.name, condition)
        return score_images(self._subject.scorers[self._store.gives], load, self._rows)

    def _video_scores(self, faces: Floats) -> Floats:
        scores = np.full(len(self._is_fake), _UNSCORED)
        scored, values = video_scores(self._store, self._rows, faces)
        scores[scored] = values
        return scores[self._videos]

    def _estimate(self, videos: Indices, scores: Floats) -> Estimates:
        return estimate(scores, self._is_fake[videos], self._store.videos["group"][videos])
