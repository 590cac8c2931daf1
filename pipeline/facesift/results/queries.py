"""The rows that `facesift results` shows and `read_results` returns."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.errors import FacesiftError
from facesift.core.records import Floats, Status
from facesift.results import schema
from facesift.results.calibrations import Calibration, flags, read_calibrations
from facesift.results.measures import Measure
from facesift.results.reader import open_results
from facesift.results.runs import Run, read_runs, runs_in
from facesift.results.streaming import stream_current_rows
from facesift.storage.store import Store

_COLUMNS = schema.VIDEOS.append(pa.field("flagged", pa.bool_()))
_ORDER = [("value", "descending"), ("uri", "ascending")]


def read_results(dest: str | os.PathLike[str]) -> pa.Table:
    """The current rows of `dest` with `flagged`, highest score first and unscored videos last."""
    store = open_results(dest)
    calibrations = read_calibrations(store)
    return merge(
        [_with_flags(run, calibrations.get(run.key), Measure.SCORE) for run in read_runs(store)]
    )


def merge(tables: Sequence[pa.Table]) -> pa.Table:
    """The rows of several runs as one ranking."""
    if not tables:
        return _COLUMNS.empty_table()
    return pa.concat_tables(tables).sort_by(_ORDER).select(_COLUMNS.names)


class Answer:
    """What a query finds in one run, which comes a part at a time. Only that much is kept."""

    def __init__(self, run: Run, top: int | None) -> None:
        self.run = replace(run, rows=schema.VIDEOS.empty_table())
        self.videos = self.unscored = 0
        self.latest = datetime.min.replace(tzinfo=UTC)
        self._top = top
        self._found: list[pa.Table] = []
        self._values: list[Floats] = []

    def add(self, part: Run, values: Floats, found: pa.Table) -> None:
        self.videos += len(part.rows)
        self.unscored += part.rows["score"].null_count
        if (latest := pc.max(part.rows["committed_at"]).as_py()) > self.latest:
            self.run, self.latest = replace(part, rows=self.run.rows), latest
        self._values.append(values)
        self._found.append(found)
        if self._top:
            self._found = [self._in_order()]

    def rows(self) -> pa.Table:
        """In order, with `flagged`, and each row's `rank` in the whole run."""
        rows = self._in_order()
        own, every = -rows["value"].to_numpy(), np.sort(-np.concatenate(self._values))
        equals_before = np.arange(len(own)) - np.searchsorted(own, own)
        return rows.append_column("rank", [np.searchsorted(every, own) + equals_before + 1])

    def _in_order(self) -> pa.Table:
        rows = pa.concat_tables(self._found)
        return rows.take(pc.sort_indices(rows, _ORDER)[: self._top])  # a slice would hold them all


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

    def ask(
        self, store: Store, calibrations: Mapping[tuple[str, str], Calibration]
    ) -> dict[tuple[str, str], Answer]:
        """By run: the largest first, and of equals the latest."""
        answers: dict[tuple[str, str], Answer] = {}
        for rows in stream_current_rows(store):
            for part in runs_in(rows):
                found = self._passing(_with_flags(part, calibrations.get(part.key), self.by))
                answer = answers.setdefault(part.key, Answer(part, self.top))
                answer.add(part, part.values(self.by), found)
        order = sorted(
            answers.values(), key=lambda a: (-a.videos, -a.latest.timestamp(), a.run.key)
        )
        return {answer.run.key: answer for answer in order}

    def _passing(self, rows: pa.Table) -> pa.Table:
        if self.statuses:
            rows = rows.filter(pc.field("status").isin([each.value for each in self.statuses]))
        if self.lowest is not None:
            rows = rows.filter(pc.field("value") >= self.lowest)
        if self.highest is not None:
            rows = rows.filter(pc.field("value") <= self.highest)
        if self.flagged:
            rows = rows.filter(pc.field("flagged"))
        return rows


def _with_flags(run: Run, calibration: Calibration | None, by: Measure) -> pa.Table:
    """And with the `value` that orders them."""
    rows = run.rows.append_column("flagged", flags(run, calibration))
    return rows.append_column("value", run.column(by))
