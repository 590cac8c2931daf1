"""The runs in the index, and what each adds up to."""

import json
from collections import Counter
from dataclasses import dataclass

import pyarrow as pa

from facesift.core.records import Status
from facesift.evaluation.matching import MATCHED_COLUMNS
from facesift.results import schema
from facesift.results.calibrations import Calibration
from facesift.results.measures import Measure
from facesift.results.runs import Run
from facesift.web.index import ResultIndex, Row
from facesift.web.index_tables import first_place
from facesift.web.shown import HISTOGRAM_BINS

PLACES = {Measure.PEAK: "place", Measure.SCORE: "mean_place"}
_MATCHED = schema.of_videos(*MATCHED_COLUMNS)


@dataclass(frozen=True)
class Ranking:
    """A run, without its rows."""

    number: int  # in this process alone
    model_hash: str
    settings_id: str
    settings: str
    model: str
    videos: int

    @property
    def id(self) -> str:
        return ranking_id(self.model_hash, self.settings_id)

    def calibration(self, index: ResultIndex) -> Calibration | None:
        return index.thresholds.of(self.model_hash, self.settings_id)

    def as_run(self, rows: list[Row]) -> Run:
        """With only these rows, and the columns that labels are matched by."""
        return Run(
            model=self.model,
            model_hash=self.model_hash,
            settings_id=self.settings_id,
            settings=self.settings,
            rows=pa.Table.from_pylist(rows, _MATCHED),
        )


def ranking_id(model_hash: str, settings_id: str) -> str:
    return f"{model_hash[:12]}-{settings_id[:8]}"


def rankings_in(index: ResultIndex) -> list[Ranking]:
    """The largest first, and of equals the oldest, so that a new model takes nobody by surprise."""
    found = index.query(
        """SELECT run, model_hash, settings_id, settings,
            (SELECT model FROM rows WHERE rows.run = runs.run), sum(count) AS videos
        FROM runs JOIN tally USING (run) GROUP BY run HAVING videos ORDER BY videos DESC, run"""
    )
    return [Ranking(*each) for each in found]


def rows_named(index: ResultIndex, ranking: Ranking, uris: list[str]) -> dict[str, Row]:
    rows = index.select(
        "WHERE id IN (SELECT rows.id FROM json_each(?) CROSS JOIN rows ON uri = value AND run = ?)",
        [json.dumps(uris), ranking.number],
        copies=copies_in(ranking),
    )
    return {row["uri"]: row for row in rows}


def rows_with_bytes_of(index: ResultIndex, ranking: Ranking, rows: list[Row]) -> list[Row]:
    return index.select(
        """WHERE id IN (SELECT rows.id FROM json_each(?)
        CROSS JOIN rows INDEXED BY by_hash ON sha256 = value AND run = ?)""",
        [json.dumps([row["sha256"] for row in rows]), ranking.number],
    )


def copies_in(ranking: Ranking) -> str:
    """SQL for how many of its rows have the bytes of a row of `videos`."""
    first, end = first_place(ranking.number), first_place(ranking.number + 1)
    return f"""(SELECT count(*) FROM rows AS other INDEXED BY by_content
        WHERE other.content = videos.content AND other.place >= {first} AND other.place < {end})"""


@dataclass(frozen=True)
class Totals:
    scored: int
    partial: int
    unscored: Counter[str]  # by status
    histogram: list[int]  # of the peaks

    @classmethod
    def of(cls, index: ResultIndex, ranking: Ranking) -> "Totals":
        statuses, partial, histogram = Counter[str](), 0, [0] * HISTOGRAM_BINS
        for status, is_partial, bin, count in index.query(
            "SELECT status, partial, bin, count FROM tally WHERE run = ? AND count",
            [ranking.number],
        ):
            statuses[status] += count
            if bin >= 0:
                histogram[bin] += count
                partial += count * is_partial
        return cls(statuses.pop(Status.SCORED, 0), partial, statuses, histogram)


def count_flagged(index: ResultIndex, ranking: Ranking, calibration: Calibration) -> int:
    place, at = PLACES[calibration.measure], calibration.threshold
    ((count,),) = index.query(
        f"""SELECT count(*) FROM rows
        WHERE {place} >= ? AND {place} < ? AND {calibration.measure.column} > ?""",
        [first_place(ranking.number), place_after(ranking, at), at],
    )
    return int(count)


def place_after(ranking: Ranking, score: float) -> int:
    """Every row with a higher score comes before it."""
    return first_place(ranking.number, score - 1e-6 if score > 1e-6 else None)
