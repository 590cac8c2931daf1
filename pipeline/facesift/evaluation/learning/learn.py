"""From an output and labels to a better bundle, or to none."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.core.errors import FacesiftError
from facesift.core.records import Cause, Indices
from facesift.evaluation.labels import Drawn, Labelled
from facesift.evaluation.learning.cards import learned_card
from facesift.evaluation.learning.fitting import Examples, Prior
from facesift.evaluation.learning.heads import Head, HeadLayers, unfit_head
from facesift.evaluation.learning.measuring import Counts, Measurement, measure
from facesift.evaluation.learning.stored_faces import StoredFaces, read_stored_faces
from facesift.evaluation.matching import Matched, match_labelled
from facesift.evaluation.trained_videos import digests_in, digests_of
from facesift.inference.bundle import Bundle, load_bundle, shipped_bundles, write_bundle
from facesift.results.catalog import Catalog
from facesift.results.footage import Footage
from facesift.results.queries import read_runs
from facesift.results.runs import Run, every_uri, is_bundle, select_runs
from facesift.storage.files import writing_to
from facesift.storage.store import Store

_UNLABELLED_SAMPLE = 2000
_LOG_ODDS_TOLERANCE = 0.1  # far more than FP16 moves them


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """The labels that count, and the model that would learn from them."""

    store: Store
    run: Run
    base: Bundle
    matched: Matched
    not_at_random: int  # labels drawn by rank, or outside a sample
    lost: int  # labelled videos whose faces or embeddings are no longer stored

    @property
    def counts(self) -> Counts:
        return Counts.of(self.matched.is_fake, self.matched.groups)


@dataclass(frozen=True)
class Outcome:
    measured: Measurement
    bundle: Bundle | None  # None if a gain was not likely, and so nothing was written


def gather(
    store: Store,
    labels: Sequence[Labelled],
    *,
    model: str | None = None,
    settings: str | None = None,
    beside: Path = Path(),
) -> Lesson:
    """Reads no face, and its `counts` say whether the labels are enough yet.

    `beside` is where a label's relative path starts, if it ends no video's URI.
    """
    runs = read_runs(Catalog(store, ["embedding_size"]))
    run, base = _choose(runs, model, settings)
    # How a label was drawn biases a threshold, but it teaches as well as any other.
    unsaid = [replace(label, drawn=Drawn.UNSAID) for label in labels]
    trained_on, families = digests_in(base.card), Footage(store).families
    matched = match_labelled(unsaid, beside, run.rows, every_uri(runs), trained_on, families)
    kept = _has_embeddings(run.rows)[matched.places]
    left_out = {id(label) for each in matched.left_out.values() for label in each}
    return Lesson(
        store=store,
        run=run,
        base=base,
        matched=replace(
            matched,
            places=matched.places[kept],
            is_fake=matched.is_fake[kept],
            groups=matched.groups[kept],
        ),
        not_at_random=sum(
            label.drawn in (Drawn.RANK, Drawn.OTHER) and id(twin) not in left_out
            for label, twin in zip(labels, unsaid, strict=True)
        ),
        lost=int((~kept).sum()),
    )


def check_output(folder: Path) -> None:
    with writing_to(folder):
        if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
            raise FacesiftError(f"{folder} already exists; choose another --output.")


def learn(lesson: Lesson, folder: Path, name: str | None = None) -> Outcome:
    """The model is named after its folder, unless it is given a `name`."""
    check_output(folder)
    if not lesson.counts.are_enough:
        raise FacesiftError(lesson.counts.shortfall)
    layer, is_fake, groups = HeadLayers(lesson.base), lesson.matched.is_fake, lesson.matched.groups
    videos, prior = read_examples(lesson, layer.head)
    head, measured = learn_head(videos, is_fake, groups, prior)
    if not measured.share_kept:
        return Outcome(measured, None)
    weights = layer.replaced_by(head)
    rows = lesson.run.rows.take(lesson.matched.places).to_pylist()
    card = learned_card(
        lesson.base.card,
        name=name or folder.resolve().name,
        counts=lesson.counts,
        not_at_random=lesson.not_at_random,
        measured=measured,
        digests=[d for r in rows for d in digests_of(r["uri"], r["version"], r["sha256"])],
    )
    return Outcome(measured, write_bundle(folder, card, weights))


def learn_head(
    videos: Sequence[StoredFaces], is_fake: NDArray[np.bool_], groups: Indices, prior: Prior
) -> tuple[Head, Measurement]:
    """The old head, moved towards the fitted one as far as cross-validation bears that out."""
    measured = measure(videos, is_fake, groups, prior)
    if not measured.share_kept:
        return prior.head, measured
    fitted = Examples(videos, is_fake, groups, prior).fit(np.ones_like(is_fake))
    return prior.head.towards(fitted, measured.share_kept), measured


def read_examples(lesson: Lesson, head: Head) -> tuple[list[StoredFaces], Prior]:
    """The labelled videos, and what they and a sample of the others say with no label."""
    rows, labelled = lesson.run.rows, lesson.matched.places
    others = np.setdiff1d(np.flatnonzero(_has_embeddings(rows)), labelled)
    sample = np.random.default_rng(0).permutation(others)[:_UNLABELLED_SAMPLE]
    result_ids = rows["result_id"].take(np.concatenate([labelled, sample])).to_pylist()
    videos = read_stored_faces(lesson.store, result_ids)
    if not _explains(head, videos):
        raise unfit_head(lesson.base)
    return videos[: len(labelled)], Prior.of(head, videos)


def _has_embeddings(rows: pa.Table) -> NDArray[np.bool_]:
    is_lost = pc.equal(rows["cause"], Cause.FACES_LOST.value).fill_null(False)
    return np.asarray(pc.and_not(pc.is_valid(rows["embedding_size"]), is_lost))


def _choose(runs: list[Run], model: str | None, settings: str | None) -> tuple[Run, Bundle]:
    """The largest run that has embeddings, and whose weights are at hand."""
    chosen = select_runs(runs, model, settings)
    fit = [run for run in chosen if _has_embeddings(run.rows).any()]
    if not fit:
        raise FacesiftError(
            f"The results of {chosen[0].title} hold no embeddings to learn from: that model gives "
            "none, it scored no video, or an older facesift wrote them. Screen the videos with "
            "--model sifter."
        )
    at_hand = [load_bundle(Path(model))] if model and is_bundle(model) else shipped_bundles()
    for run in fit:
        for bundle in at_hand:
            if bundle.card.sha256 == run.model_hash:
                return run, bundle
    raise FacesiftError(
        f"Learning needs the weights of {fit[0].title}; give that bundle's folder as --model."
    )


def _explains(head: Head, videos: Sequence[StoredFaces]) -> bool:
    """Whether it gives the stored scores from the stored embeddings, as the true head must."""
    if videos[0].embeddings.shape[1] != len(head.weights):
        return False
    gaps = [head.log_odds(video.embeddings) - video.track_log_odds for video in videos]
    return bool(np.median(np.abs(np.concatenate(gaps))) < _LOG_ODDS_TOLERANCE)
