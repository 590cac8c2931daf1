"""What the report and the review pages both make of rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.records import Status
from facesift.inference.bundle import Card
from facesift.provenance.wording import describe
from facesift.results.calibrations import Calibration
from facesift.results.filters import Measure
from facesift.results.runs import values_of

_HISTOGRAM_BINS = 40
_AS_THEY_ARE = [
    "uri",
    "version",
    "partial",
    "detail",
    "frames_sampled",
    "frames_scored",
    "faces_scored",
    "tracks",
    "peak_track",
    "flagged",
    "copies",
    "verdict",
    "reason",
    "explanation",
    "width",
    "height",
]
_DECIMALS = {
    "threshold": 3,
    "score": 3,
    "peak_score": 3,
    "appearance_score": 3,
    "motion_score": 3,
    "peak_start_s": 2,
    "peak_end_s": 2,
    "duration_s": 1,
    "covered_s": 1,
    "longest_gap_s": 1,
    "face_px": 0,
}
SHOWN_COLUMNS = [*_AS_THEY_ARE, *_DECIMALS, "provenance"]


def as_shown(row: Mapping[str, Any]) -> dict[str, Any]:
    """A video as the pages' scripts take it."""
    return (
        {name: row[name] for name in _AS_THEY_ARE}
        | {name: row[name] and round(row[name], places) for name, places in _DECIMALS.items()}
        | {"provenance": describe(row["provenance"])}
    )


def real_quantiles(card: Card | None) -> dict[str, list[tuple[float, float]]]:
    """What the pages' scripts set a score against."""
    cases = {"still": False, "moving": True}
    return {name: card.real_quantiles(with_motion=cases[name]) if card else [] for name in cases}


@dataclass(frozen=True)
class Totals:
    scored: int
    partial: int
    flagged: int
    verdicts: Counter[str]
    unscored: Counter[str]  # by status
    histograms: dict[Measure, list[int]]

    @classmethod
    def of(cls, rows: pa.Table) -> "Totals":
        statuses, verdicts = (
            Counter({n["values"]: n["counts"] for n in rows[name].value_counts().tolist()})
            for name in ("status", "verdict")
        )
        bins = _HISTOGRAM_BINS, (0, 1)
        return cls(
            scored=statuses.pop(Status.SCORED, 0),
            partial=pc.sum(rows["partial"].filter(rows["score"].is_valid())).as_py() or 0,
            flagged=pc.sum(rows["flagged"]).as_py() or 0,
            verdicts=verdicts,
            unscored=statuses,
            histograms={by: np.histogram(values_of(rows, by), *bins)[0].tolist() for by in Measure},
        )


def threshold_line(card: Card | None, calibration: Calibration | None) -> dict[str, Any] | None:
    """Where a histogram draws it."""
    if calibration:
        return {"by": calibration.measure, "at": calibration.threshold}
    own = card and card.threshold(with_motion=True)
    return {"by": Measure.PEAK, "at": own} if own else None
