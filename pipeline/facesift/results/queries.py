"""The rows that `facesift results` shows and `read_results` returns."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.core.errors import FacesiftError
from facesift.core.records import Floats, Status, are_too_poor
from facesift.results import schema
from facesift.results.calibrations import Calibration, flags, read_calibrations
from facesift.results.copies import COPY_COLUMNS, Copies
from facesift.results.current import times_of
from facesift.results.list_columns import with_list_columns
from facesift.results.measures import Measure
from facesift.results.outline import Outline
from facesift.results.reader import open_results
from facesift.results.rewriting import until_done
from facesift.results.runs import Run, read_runs, run_of
from facesift.storage.store import Store

Calibrations = Mapping[tuple[str, str], Calibration]

_ORDER = [("value", "descending"), ("uri", "ascending")]


def read_results(dest: str | os.PathLike[str]) -> pa.Table:
    """The current rows of `dest`, highest score first and unscored videos last.

    After the stored columns come `flagged`, `copies`, and the other columns of any `--list`.
    """
    store = open_results(dest)
    calibrations = read_calibrations(store)
    tables = [
        _with_flags(run, calibrations, Measure.SCORE).append_column(
            "copies", [Copies.of(run.rows).counts()]
        )
        for run in read_runs(store)
    ]
    return exported(store, tables)


def exported(store: Store, tables: Sequence[pa.Table]) -> pa.Table:
    """The rows of several runs as one ranking."""
    rows = pa.concat_tables(tables).sort_by(_ORDER) if tables else schema.EXPORTED.empty_table()
    return with_list_columns(store, rows.select(schema.EXPORTED.names))[0]


@dataclass(frozen=True)
class Answer:
    """What a query finds in one run."""

    run: Run  # its rows are in order, with `flagged`, `copies`, `value` and `rank` in the whole run
    videos: int
    unscored: int


@dataclass(frozen=True, kw_only=True)
class Query:
    by: Measure
    statuses: list[Status]
    lowest: float | None
    highest: float | None
    flagged: bool
    top: int | None
    copies_once: bool

    def __post_init__(self) -> None:
        for option, bound in (("--min-score", self.lowest), ("--max-score", self.highest)):
            if bound is not None and not 0 <= bound <= 1:
                raise FacesiftError(f"{option} must be from 0 to 1, not {bound:g}.")
        if (self.lowest or 0) > (math.inf if self.highest is None else self.highest):
            raise FacesiftError("--min-score is above --max-score; swap them.")

    def ask(self, store: Store, calibrations: Calibrations) -> list[Answer]:
        """For each run: the largest first, and of equals the latest."""
        return until_done(lambda: self._ask(Outline(store), calibrations))

    def _ask(self, outline: Outline, calibrations: Calibrations) -> list[Answer]:
        found, runs = [], outline.rows["run"].unique()
        for number in runs:
            rows = outline.rows
            rows = rows.filter(pc.equal(rows["run"], number)) if len(runs) > 1 else rows
            times = times_of(rows)
            newest = next(outline.whole_rows(rows["place"].to_numpy()[[times.argmax()]]))
            run = run_of(newest, rows)
            shown = self._answer(outline, run, calibrations)
            answer = Answer(shown, len(rows), rows["score"].null_count)
            found.append(((-len(rows), -times.max(), run.key), answer))
        return [answer for _, answer in sorted(found, key=lambda each: each[0])]

    def _answer(self, outline: Outline, run: Run, calibrations: Calibrations) -> Run:
        """Chooses by the outline, and reads in full only the rows that may be shown."""
        values = run.values(self.by)
        copies, passes = Copies(run.rows["content"].to_numpy()), self._passes(run, calibrations)

        def ranked(among: NDArray[np.bool_]) -> Floats:
            """The values that take up a rank, lowest first."""
            among = among & ~np.isnan(values)
            return np.sort(values[copies.shown(values, among) if self.copies_once else among])

        every = ranked(np.ones_like(passes))
        if self.top and len(passing := every if passes.all() else ranked(passes)) >= self.top:
            passes &= values >= passing[-self.top]
        chosen, kept = np.flatnonzero(passes), []
        for rows in outline.whole_rows(run.rows["place"].to_numpy()[chosen]):
            here, chosen = chosen[: len(rows)], chosen[len(rows) :]
            rows = _with_flags(replace(run, rows=rows), calibrations, self.by)
            kept.append(rows.append_column("copies", [copies.counts(here)]))
            if self.top:  # any number may tie for the last place
                kept = [self._in_order(kept)]
        rows = self._in_order(kept)
        own = rows["value"].to_numpy()
        higher = len(every) - np.searchsorted(every, own, side="right")
        equals_before = np.arange(len(own)) - np.searchsorted(-own, -own)
        return replace(run, rows=rows.append_column("rank", [higher + equals_before + 1]))

    def _in_order(self, tables: list[pa.Table]) -> pa.Table:
        rows = pa.concat_tables(tables)
        order = pc.sort_indices(rows, _ORDER)
        if self.copies_once:
            ranking = rows.select([*COPY_COLUMNS, "value"]).take(order)
            order = order.filter(Copies.of(ranking).shown(ranking["value"].to_numpy()))
        return rows.take(order[: self.top])  # a slice would hold them all

    def _passes(self, run: Run, calibrations: Calibrations) -> NDArray[np.bool_]:
        passes = np.ones(len(run.rows), bool)
        if self.statuses:
            passes &= pc.is_in(run.rows["status"], pa.array(self.statuses, pa.string())).to_numpy()
        if self.lowest is not None:
            passes &= run.values(self.by) >= self.lowest
        if self.highest is not None:
            passes &= run.values(self.by) <= self.highest
        if self.flagged:
            passes &= flags(run, calibrations.get(run.key)).fill_null(False).to_numpy()
        return passes


def _with_flags(run: Run, calibrations: Calibrations, by: Measure) -> pa.Table:
    """And with the `value` that orders them."""
    above = flags(run, calibrations.get(run.key))
    counts = (run.rows[name].fill_null(0).to_numpy() for name in ("faces_unclear", "faces_found"))
    verdicts = pc.if_else(pc.or_(above, pa.array(~are_too_poor(*counts))), above, None)
    rows = run.rows.append_column("flagged", verdicts)
    return rows.append_column("value", run.column(by))
