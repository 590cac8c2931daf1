"""`facesift learn` on the pages' labels, in the background and one at a time."""

import logging
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from facesift.core.errors import FacesiftError, one_line
from facesift.evaluation.labels import Drawn, Labelled
from facesift.evaluation.learning.cards import bases_of
from facesift.evaluation.learning.learn import gather, learn
from facesift.evaluation.learning.measuring import Counts, Measurement
from facesift.evaluation.learning.reranking import rerank
from facesift.evaluation.matching import match_labelled
from facesift.evaluation.trained_videos import digests_in
from facesift.inference.bundle import Bundle
from facesift.results.cases import Cases
from facesift.results.catalog import Catalog
from facesift.results.runs import Run
from facesift.results.schema import LEARNED_FOLDER
from facesift.web.review.models import Models
from facesift.web.review.sample import as_labelled, as_table

_log = logging.getLogger("facesift")


@dataclass
class Attempt:
    """The latest is kept in the output, so that every server shows it, after a restart too."""

    reviewer: str
    step: str | None  # what it is doing; None once it has ended
    begun_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    counts: Counts | None = None
    measured: Measurement | None = None
    not_at_random: int = 0
    is_kept: bool = False  # or it was no better
    problem: str | None = None


_ATTEMPT = TypeAdapter(Attempt)
_LAST_ATTEMPT = f"{LEARNED_FOLDER}/last-attempt.json"


@dataclass(frozen=True)
class Offer:
    base: Run
    bundle: Bundle | None
    labels: list[Labelled]
    counts: Counts
    has_embeddings: bool


class Learning:
    def __init__(self, catalog: Catalog, cases: Cases, models: Models) -> None:
        self._catalog, self._labels, self._models = catalog, cases.labels, models
        self._families = cases.footage.families
        self._lock = threading.Lock()
        self.attempt: Attempt | None = None  # this server's

    def latest(self) -> Attempt | None:
        if self.attempt and (self.attempt.step or self.attempt.problem):
            return self.attempt
        with suppress(FileNotFoundError):
            return _ATTEMPT.validate_json(self._catalog.store.read(_LAST_ATTEMPT))
        return None

    def offer(self, run: Run) -> Offer:
        """A learned model is not taught again: its origin learns anew from all the labels."""
        base = self._origin(run)
        uris = list({entry.uri for entry in self._labels.entries()})
        rows = [*self._catalog.rows_with(base, "uri", uris).values()]
        labels = [
            (row, str(entry.label), Drawn(entry.drawn or ""))
            for row in rows
            for entry in self._labels.of(row).labels.values()
        ]
        unsaid = [as_labelled(row, label, Drawn.UNSAID) for row, label, _ in labels]
        trained_on = digests_in(self._models.card(base.model_hash))
        matched = match_labelled(unsaid, Path(), as_table(rows), set(), trained_on, self._families)
        sizes = np.array([row["embedding_size"] or 0 for row in rows], int)[matched.places]
        return Offer(
            base,
            self._models.bundle(base.model_hash),
            [as_labelled(*each) for each in labels],
            Counts.of(matched.is_fake[sizes > 0], matched.groups[sizes > 0]),
            has_embeddings=bool(sizes.any() or not len(sizes)),
        )

    def learn(self, run: Run, reviewer: str) -> None:
        self._begin(Attempt(reviewer, "Learning"), lambda attempt: self._learn(attempt, run))

    def rank_the_rest(self, run: Run, reviewer: str) -> None:
        """For videos that came after a model was learned."""
        self._begin(
            Attempt(reviewer, "Ranking"), lambda attempt: self._rank(attempt, run.model_hash)
        )

    def _origin(self, run: Run) -> Run:
        card = self._models.card(run.model_hash)
        alike = {
            each.model_hash: each
            for each in self._catalog.runs()
            if each.settings_id == run.settings_id
        }
        bases = reversed(bases_of(card) if card else [])
        return next((alike[base] for base in bases if base in alike), run)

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

    def _learn(self, attempt: Attempt, run: Run) -> None:
        offer = self.offer(run)
        model = str(offer.bundle.path) if offer.bundle else offer.base.model_hash
        lesson = gather(self._catalog.store, offer.labels, model=model, settings=run.settings_id)
        name = f"{offer.base.model}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
        with tempfile.TemporaryDirectory(prefix="facesift-") as folder:
            outcome = learn(lesson, Path(folder), name)
            if outcome.bundle:
                self._models.keep(outcome.bundle)
        attempt.measured, attempt.not_at_random = outcome.measured, lesson.not_at_random
        attempt.counts, attempt.is_kept = offer.counts, bool(outcome.bundle)
        self._catalog.store.write(_LAST_ATTEMPT, _ATTEMPT.dump_json(replace(attempt, step=None)))
        if outcome.bundle:
            self._rank(attempt, outcome.bundle.card.sha256)

    def _rank(self, attempt: Attempt, model_hash: str) -> None:
        def say(done: int, total: int) -> None:
            attempt.step = f"Ranking anew: {done:,} of {total:,} videos"

        if (bundle := self._models.bundle(model_hash)) is None:
            raise FacesiftError("This server lacks that model's bundle; use `facesift rerank`.")
        attempt.step = "Ranking anew"
        rerank(self._catalog.store, bundle, say)
        self._catalog.follower.refresh()
