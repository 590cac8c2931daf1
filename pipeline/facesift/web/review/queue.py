"""One page of the review queue: a ranking, narrowed by a list, a search and filters."""

from dataclasses import dataclass, field
from enum import StrEnum

from facesift.core.records import Status
from facesift.results import export
from facesift.results.catalog import Catalog, Row, folded
from facesift.results.filters import Condition, Filters, Measure
from facesift.results.queries import Ranking
from facesift.results.runs import Run
from facesift.web.review.labels import LabelLog

PAGE = 50


class Show(StrEnum):
    TO_REVIEW = "todo"
    ALL = "all"
    FLAGGED = "flagged"
    FAKE = "fake"
    REAL = "real"
    DISPUTED = "disputed"
    DAMAGED = "damaged"
    PROVENANCE = "provenance"
    UNSCORED = "unscored"


_BY_LABEL = (Show.FAKE, Show.REAL, Show.DISPUTED)
_SQL: dict[str, str] = {
    Show.FLAGGED: "flagged",
    Show.DAMAGED: "partial",
    Show.PROVENANCE: "provenance IS NOT NULL",
    Show.UNSCORED: "score IS NULL",
}


@dataclass(frozen=True, kw_only=True)
class Wanted:
    show: Show | Status = Show.TO_REVIEW
    search: str = ""
    by: Measure = Measure.PEAK
    filters: Filters = field(default_factory=Filters)
    # Where to start. An offset would skip videos, since those before it leave as they are labelled.
    highest: float = 1
    first_uri: str = ""


def queue_page(catalog: Catalog, labels: LabelLog, run: Run, wanted: Wanted) -> list[Row]:
    """With one row more than a page, if there is a next page."""
    words, show = folded(wanted.search).split(), wanted.show
    conditions = [("contains(coalesce(folded, lower(uri)), ?)", word) for word in words]
    ranking = Ranking(
        by=wanted.by,
        conditions=[*conditions, *wanted.filters.conditions()],
        copies_once=not words and show not in _BY_LABEL,  # a search reaches each copy
    )
    start = "(-coalesce(value, -1), uri) >= (-?::DOUBLE, ?)", wanted.highest, wanted.first_uri
    then = [start, _condition(show, catalog, labels)]
    return list(export.iterate(ranking.of(run).rows(catalog, PAGE + 1, then=then)))


def _condition(show: Show | Status, catalog: Catalog, labels: LabelLog) -> Condition:
    if isinstance(show, Status):
        return "score IS NULL AND status = ?", show
    if show is Show.TO_REVIEW:
        return "result_id NOT IN (SELECT unnest(?::TEXT[]))", [*labels.by_result(catalog)]
    if show in _BY_LABEL:
        given = [key for key, label in labels.by_result(catalog).items() if label == show.value]
        return "result_id IN (SELECT unnest(?::TEXT[]))", given
    return (_SQL.get(show, "true"),)
