"""The rows that `facesift results` shows."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facesift.errors import FacesiftError
from facesift.records import Status
from facesift.results import schema
from facesift.review.calibrations import Calibration, flags
from facesift.review.measures import Measure
from facesift.review.runs import Run

_COLUMNS = schema.VIDEOS.append(pa.field("flagged", pa.bool_()))
_ORDER = [("value", "descending"), ("uri", "ascending")]


@dataclass(frozen=True, kw_only=True)
class Query:
    by: Measure
    statuses: list[Status]
    lowest: float | None
    highest: float | None
    flagged: bool
    top: int | None

    def __post_init__(self) -> None:
        for option, bound in (("--min-score", self.lowest), ("--max-score", self.highest)):
            if bound is not None and not 0 <= bound <= 1:
                raise FacesiftError(f"{option} must be from 0 to 1, not {bound:g}.")
        if (self.lowest or 0) > (math.inf if self.highest is None else self.highest):
            raise FacesiftError("--min-score is above --max-score; swap them.")

    def ask(self, run: Run, calibration: Calibration | None) -> pa.Table:
        """In order, with `flagged`, and each row's `rank` in the whole run."""
        rows = run.rows.append_column("flagged", flags(run, calibration))
        rows = rows.append_column("value", run.column(self.by)).sort_by(_ORDER)
        rows = rows.append_column("rank", [np.arange(1, len(rows) + 1)])
        if self.statuses:
            rows = rows.filter(pc.field("status").isin([each.value for each in self.statuses]))
        if self.lowest is not None:
            rows = rows.filter(pc.field("value") >= self.lowest)
        if self.highest is not None:
            rows = rows.filter(pc.field("value") <= self.highest)
        if self.flagged:
            rows = rows.filter(pc.field("flagged"))
        return rows.slice(0, self.top)

    def merge(self, answers: list[pa.Table]) -> pa.Table:
        if not answers:
            return _COLUMNS.empty_table()
        return pa.concat_tables(answers).sort_by(_ORDER).select(_COLUMNS.names)
