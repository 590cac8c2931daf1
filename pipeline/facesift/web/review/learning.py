"""`facesift learn` on the pages' labels, in the background and one at a time."""

import logging
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from facesift.core.errors import FacesiftError, one_line
from facesift.evaluation.labels import Drawn, Labelled
from facesift.evaluation.learning.cards import bases_of
from facesift.evaluation.learning.learn import gather, learn
from facesift.evaluation.learning.measuring import Counts, Measurement
from facesift.evaluation.learning.reranking import rerank
from facesift.evaluation.matching import match_labelled
from facesift.evaluation.trained_videos import digests_in
from facesift.inference.bundle import Bundle, Card
from facesift.web.index import ResultIndex
from facesift.web.review.labels import LabelLog
from facesift.web.review.models import Models
from facesift.web.review.rankings import Ranking, rankings_in, rows_named
from facesift.web.review.sample import as_labelled

_log = logging.getLogger("facesift")


@dataclass
class Attempt:
    reviewer: str
    step: str | None  # what it is doing; None once it has ended
    measured: Measurement | None = None
    not_at_random: int = 0
    card: Card | None = None  # None if it was no better
    problem: str | None = None


@dataclass(frozen=True)
class Offer:
    base: Ranking
    bundle: Bundle | None
    labels: list[Labelled]
    counts: Counts
    has_embeddings: bool


class Learning:
    def __init__(self, index: ResultIndex, labels: LabelLog, models: Models) -> None:
        self._index, self._labels, self._models = index, labels, models
        self._lock = threading.Lock()
        self.attempt: Attempt | None = None

    def offer(self, ranking: Ranking) -> Offer:
        """A learned model is not taught again: its origin learns anew from all the labels."""
        base = self._origin(ranking)
        uris = list({entry.uri for entry in self._labels.entries()})
        rows = [*rows_named(self._index, base, uris).values()]
        labels = [
            (row, str(entry.label), Drawn(entry.drawn or ""))
            for row in rows
            for entry in self._labels.of(row).labels.values()
        ]
        unsaid = [as_labelled(row, label, Drawn.UNSAID) for row, label, _ in labels]
        trained_on = digests_in(self._models.card(base.model_hash))
        matched = match_labelled(unsaid, Path(), base.as_run(rows).rows, set(), trained_on)
        sizes = np.array([row["embedding_size"] or 0 for row in rows], int)[matched.places]
        return Offer(
            base,
            self._models.bundle(base.model_hash),
            [as_labelled(*each) for each in labels],
            Counts.of(matched.is_fake[sizes > 0], matched.groups[sizes > 0]),
            has_embeddings=bool(sizes.any() or not len(sizes)),
        )

    def learn(self, ranking: Ranking, reviewer: str) -> None:
        self._begin(Attempt(reviewer, "Learning"), lambda attempt: self._learn(attempt, ranking))

    def rank_the_rest(self, ranking: Ranking, reviewer: str) -> None:
        """For videos that came after a model was learned."""
        attempt = Attempt(reviewer, "Ranking", card=self._models.card(ranking.model_hash))
        self._begin(attempt, lambda attempt: self._rank(attempt, ranking.model_hash))

    def _origin(self, ranking: Ranking) -> Ranking:
        card = self._models.card(ranking.model_hash)
        alike = {
            each.model_hash: each
            for each in rankings_in(self._index)
            if each.settings_id == ranking.settings_id
        }
        bases = reversed(bases_of(card) if card else [])
        return next((alike[base] for base in bases if base in alike), ranking)

    def _begin(self, attempt: Attempt, work: Callable[[Attempt], None]) -> None:
        def run() -> None:
            try:
                work(attempt)
            except Exception as error:
                attempt.problem = one_line(error)
                _log.error("%s", attempt.problem, exc_info=not isinstance(error, FacesiftError))
            attempt.step = None

        with self._lock:
            if not (self.attempt and self.attempt.step):
                self.attempt = attempt
                threading.Thread(target=run, daemon=True).start()

    def _learn(self, attempt: Attempt, ranking: Ranking) -> None:
        offer = self.offer(ranking)
        model = str(offer.bundle.path) if offer.bundle else offer.base.model_hash
        lesson = gather(self._index.store, offer.labels, model=model, settings=ranking.settings_id)
        name = f"{offer.base.model}-{datetime.now(UTC):%Y%m%d-%H%M}"
        with tempfile.TemporaryDirectory(prefix="facesift-") as folder:
            outcome = learn(lesson, Path(folder), name)
            if outcome.bundle:
                self._models.keep(outcome.bundle)
        attempt.measured, attempt.not_at_random = outcome.measured, lesson.not_at_random
        if outcome.bundle:
            attempt.card = outcome.bundle.card
            self._rank(attempt, attempt.card.sha256)

    def _rank(self, attempt: Attempt, model_hash: str) -> None:
        def say(done: int, total: int) -> None:
            attempt.step = f"Ranking anew: {done:,} of {total:,} videos"

        if (bundle := self._models.bundle(model_hash)) is None:
            raise FacesiftError("This server lacks that model's bundle; use `facesift rerank`.")
        attempt.step = "Ranking anew"
        rerank(self._index.store, bundle, say)
        self._index.refresh()
