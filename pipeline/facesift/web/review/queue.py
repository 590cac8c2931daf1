"""One page of a ranking, filtered and searched. Its cost does not grow with the output."""

import json
from dataclasses import dataclass
from enum import StrEnum

from facesift.core.records import Status
from facesift.results.measures import Measure
from facesift.web.index import ResultIndex, Row, folded
from facesift.web.index_tables import first_place
from facesift.web.review.labels import LabelLog
from facesift.web.review.rankings import PLACES, Ranking, copies_in, place_after
from facesift.web.review.search import narrowing_query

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


_BY_VERDICT = (Show.FAKE, Show.REAL, Show.DISPUTED)
_VERDICT = "verdict(uri, version, sha256)"


@dataclass(frozen=True, kw_only=True)
class Wanted:
    show: Show | Status = Show.TO_REVIEW
    search: str = ""
    by: Measure = Measure.PEAK
    highest: float = 1  # the score to start from
    start: int = 0  # the place to start from


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    by: Measure  # only the whole ranking, and the flagged, can be in order of the score
    next_start: int | None


@dataclass(frozen=True)
class _Filter:
    test: str
    index: str = ""  # that holds just its rows, if they are so few that a search may try each
    by: Measure | None = Measure.PEAK  # None if either will do
    first: int = 0
    end: int = 2**63 - 1


class Queue:
    def __init__(self, index: ResultIndex, labels: LabelLog) -> None:
        self._index, self._labels = index, labels
        with index.database() as database:
            database.create_function("verdict", 3, lambda *video: labels.history(*video).verdict)

    def page(self, ranking: Ranking, wanted: Wanted) -> Page:
        words, chosen = folded(wanted.search).split(), self._filter(ranking, wanted.show)
        trigrams = "" if chosen.index else narrowing_query(self._index, words)
        source, by = "rows", chosen.by or wanted.by
        if trigrams:
            source, by = "search CROSS JOIN rows ON place = search.rowid", Measure.PEAK
            place, tests = "search.rowid", ["search MATCH :trigrams"]
        else:
            place, tests = PLACES[by], []
            source += f" INDEXED BY {chosen.index or f'by_{place}'}"
        tests += [f"{place} >= :first AND {place} < :end", chosen.test]
        tests += [f"instr(coalesce(folded, uri), :word{at})" for at in range(len(words))]
        if not words and wanted.show not in _BY_VERDICT:  # a search reaches each copy
            tests.append(_is_first_copy(place))
        values = {f"word{at}": word for at, word in enumerate(words)} | {
            "trigrams": trigrams,
            "run": ranking.number,
            "top": first_place(ranking.number),
            "first": max(first_place(ranking.number, wanted.highest), chosen.first, wanted.start),
            "end": min(first_place(ranking.number + 1), chosen.end),
            "labelled": self._labelled() if wanted.show in _BY_VERDICT else "",
        }
        rows = self._index.select(
            f"""WHERE id IN (
                SELECT id FROM {source} WHERE {" AND ".join(tests)}
                ORDER BY {place} LIMIT {PAGE + 1}
            ) ORDER BY {PLACES[by]}""",
            values,
            place=PLACES[by],
            copies=copies_in(ranking),
        )
        return Page(rows[:PAGE], by, rows[PAGE]["place"] if len(rows) > PAGE else None)

    def _filter(self, ranking: Ranking, show: Show | Status) -> _Filter:
        unscored = first_place(ranking.number, None)
        match show:
            case Show.TO_REVIEW:
                return _Filter(f"{_VERDICT} IS NULL", by=None)
            case Show.ALL:
                return _Filter("true", by=None)
            case Show.FLAGGED if calibration := ranking.calibration(self._index):
                by, at = calibration.measure, calibration.threshold
                test, end = f"{by.column} > {at!r}", place_after(ranking, at)
                return _Filter(test, f"by_{PLACES[by]}", by, end=end)
            case Show.FAKE | Show.REAL | Show.DISPUTED:
                labelled = "uri IN (SELECT value FROM json_each(:labelled)) AND run = :run"
                return _Filter(f"{labelled} AND {_VERDICT} = '{show}'", "by_uri")
            case Show.DAMAGED:
                return _Filter("partial", "damaged")
            case Show.PROVENANCE:
                return _Filter("provenance IS NOT NULL", "marked")
            case Show.UNSCORED:
                return _Filter("true", first=unscored)
            case Status():
                index = "" if show is Status.NO_FACE else "unscored"
                return _Filter(f"score IS NULL AND status = '{show}'", index, first=unscored)
        return _Filter("false", end=0)

    def _labelled(self) -> str:
        return json.dumps(list({entry.uri for entry in self._labels.entries()}))


def _is_first_copy(place: str) -> str:
    return f"""(score IS NULL OR NOT EXISTS (
        SELECT 1 FROM rows AS other INDEXED BY by_content WHERE other.content = rows.content
        AND other.{place} >= :top AND other.{place} < rows.{place}
    ))"""
