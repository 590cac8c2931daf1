"""One page of the review queue: a ranking, narrowed by a list, a search and filters."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from facesift.core.records import Status, Verdict
from facesift.results import export
from facesift.results.catalog import Catalog, Row, folded
from facesift.results.copies import COPY_COLUMNS
from facesift.results.filters import Condition, Filters, Measure
from facesift.results.labels import LabelLog
from facesift.results.queries import Ranking
from facesift.results.runs import Run
from facesift.results.verdict import explained
from facesift.web.review.families import folded_behind
from facesift.web.similar import Finder

PAGE = 50
_FAMILY_REACH = 2000  # how far up the ranking a video's other edits are sought
_FOLDS_DOWN_TO = 20_000  # below that rank it is slow to look up, so only the page is searched
_FOR_A_PAIR = [
    *COPY_COLUMNS,
    "result_id",
    "committed_at",
    *("width", "height", "duration_s", "copies", "value"),
]
# A path is often pasted with quotes around it.
_QUOTES = "\"'\u2018\u2019\u201c\u201d"


class Show(StrEnum):
    TO_REVIEW = "todo"
    ALL = "all"
    SUSPICIOUS = "suspicious"
    CANNOT_TELL = "cannot_tell"
    NO_SIGN = "no_sign"
    FLAGGED = "flagged"
    FAKE = "fake"
    REAL = "real"
    DISPUTED = "disputed"
    DAMAGED = "damaged"
    PROVENANCE = "provenance"
    UNSCORED = "unscored"


_BY_LABEL = (Show.FAKE, Show.REAL, Show.DISPUTED)
_SQL: dict[str, str] = {
    **{verdict: f"verdict = '{verdict}'" for verdict in Verdict},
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


@dataclass(frozen=True)
class Page:
    rows: list[Row]  # each with its `rank` in the whole ranking, and how many `edits` it stands for
    after: Row | None  # the first of the next page
    hidden: int  # matches of the search that the list or the filters leave out


def queue_page(finder: Finder, run: Run, wanted: Wanted) -> Page:
    catalog, show = finder.catalog, wanted.show
    words = [word for each in folded(wanted.search).split() if (word := each.strip(_QUOTES))]
    search = [("contains(coalesce(folded, lower(uri)), ?)", word) for word in words]
    is_whole = not words and show not in _BY_LABEL  # a search reaches each copy and each edit
    conditions = [*search, *wanted.filters.conditions()]
    ranking = Ranking(by=wanted.by, conditions=conditions, copies_once=is_whole).of(run)
    start = "(-coalesce(value, -1), uri) >= (-?::DOUBLE, ?)", wanted.highest, wanted.first_uri
    in_list = _condition(show, catalog, finder.labels)
    found = ranking.rows(catalog, PAGE + 1, then=[start, in_list])
    rows, hidden = list(export.iterate(explained(found))), 0
    after = rows.pop() if len(rows) > PAGE else None
    whole = Ranking(by=wanted.by).of(run)
    ranks = whole.ranks_of(catalog, found["value"].to_numpy()[:PAGE]).tolist()
    behind = _edits(finder, whole, rows, ranks) if is_whole and show is Show.TO_REVIEW else {}
    if words and (show is not Show.ALL or conditions != search):
        matches = Ranking(by=wanted.by, conditions=search).of(run).count(catalog)
        hidden = matches - ranking.count(catalog, [in_list])
    edits = Counter(behind.values())
    shown = [
        row | {"rank": None if row["value"] is None else rank, "edits": edits[row["result_id"]]}
        for row, rank in zip(rows, ranks, strict=True)
        if row["result_id"] not in behind
    ]
    return Page(shown, after, hidden)


def _edits(finder: Finder, whole: Ranking, rows: list[Row], ranks: list[int]) -> dict[str, str]:
    if not len(finder.footage.of(rows)):
        return {}
    ranked = rows
    if ranks[0] <= _FOLDS_DOWN_TO:
        first = max(0, ranks[0] - 1 - _FAMILY_REACH)
        near = whole.rows(finder.catalog, min(ranks[-1] + PAGE - first, 2 * _FAMILY_REACH), first)
        ranked = list(export.iterate(near.select(_FOR_A_PAIR)))
    return folded_behind(finder, ranked, {row["result_id"] for row in rows})


def _condition(show: Show | Status, catalog: Catalog, labels: LabelLog) -> Condition:
    if isinstance(show, Status):
        return "score IS NULL AND status = ?", show
    if show is Show.TO_REVIEW:
        return "result_id NOT IN (SELECT unnest(?::TEXT[]))", [*labels.by_result(catalog)]
    if show in _BY_LABEL:
        given = [key for key, label in labels.by_result(catalog).items() if label == show.value]
        return "result_id IN (SELECT unnest(?::TEXT[]))", given
    return (_SQL.get(show, "true"),)
