"""What is asked of the catalog: rankings for people, and whole runs and faces for programs."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.errors import DamagedFileError, FacesiftError
from facesift.core.records import Floats, Indices
from facesift.results import schema
from facesift.results.catalog import Catalog
from facesift.results.filters import Condition, Measure
from facesift.results.list_columns import with_list_columns
from facesift.results.parts import read_table
from facesift.results.runs import Run
from facesift.storage.store import Store, open_store

VALUE = {Measure.SCORE: "score", Measure.PEAK: "coalesce(peak_score, score)"}
_ORDER = "value DESC NULLS LAST, uri"
_LATER_COPIES = f"""
    AND copies > 1 AND score IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY content ORDER BY {_ORDER}) > 1
"""


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """Current rows in order, the highest first and the unscored last. It is the one query behind
    `facesift results`, the API's list, the review queue and the report."""

    by: Measure = Measure.PEAK
    conditions: Sequence[Condition] = ()
    copies_once: bool = False  # at their highest value; for the rows of one run

    @property
    def columns(self) -> set[str]:
        """Those that a catalog must hold for it."""
        return {word for sql, *_ in self.conditions for word in re.findall(r"\w+", sql)}

    def of(self, run: Run) -> "Ranking":
        in_run = "model_hash = ? AND settings_id = ?", *run.key
        return replace(self, conditions=[*self.conditions, in_run])

    def rows(
        self,
        catalog: Catalog,
        limit: int | None = None,
        offset: int = 0,
        then: Sequence[Condition] = (),
    ) -> pa.Table:
        """Rows of `videos`, with their `value`. `then` applies once copies have been left out."""
        ending = f"ORDER BY {_ORDER}, model_hash, settings_id LIMIT ? OFFSET ?"
        return self._select(catalog, "*", then, ending, limit, offset)

    def count(self, catalog: Catalog, then: Sequence[Condition] = ()) -> int:
        return int(self._select(catalog, "count(*)", then)[0][0].as_py())

    def ranks_of(self, catalog: Catalog, descending: Floats) -> Indices:
        """Where rows with these values stand in it, from 1."""
        lowest = np.nanmin(descending, initial=1)
        values = self._select(catalog, "value", [("value >= ?", lowest)])["value"].to_numpy()
        equals_before = np.arange(len(descending)) - np.searchsorted(-descending, -descending)
        return np.searchsorted(np.sort(-values), -descending) + equals_before + 1

    def top_of(self, run: Run, catalog: Catalog, count: int | None) -> Run:
        """With those rows as they are exported, and the `value` and `rank` of each in the run."""
        rows, whole = self.of(run).rows(catalog, count), replace(self, conditions=()).of(run)
        ranks = np.arange(len(rows)) + 1
        if self.conditions:
            ranks = whole.ranks_of(catalog, rows["value"].to_numpy())
        exported = catalog.exported(rows).append_column("value", rows["value"])
        return replace(run, rows=exported.append_column("rank", [ranks]))

    def _select(
        self, catalog: Catalog, columns: str, then: Sequence[Condition], end: str = "", *last: Any
    ) -> pa.Table:
        passing, values = _all_of(self.conditions)
        # Not a WITH clause, which DuckDB would fill with a copy of every row.
        source = f"FROM (SELECT *, {VALUE[self.by]} AS value FROM videos) WHERE {passing}"
        if self.copies_once:
            then = [*then, (f"id NOT IN (SELECT id {source} {_LATER_COPIES})", *values)]
        rest, more = _all_of(then)
        return catalog.query(f"SELECT {columns} {source} AND {rest} {end}", *values, *more, *last)


def _all_of(conditions: Sequence[Condition]) -> tuple[str, list[Any]]:
    sql = " AND ".join(f"({sql})" for sql, *_ in conditions) or "true"
    return sql, [value for _, *values in conditions for value in values]


def open_results(dest: str | os.PathLike[str]) -> Store:
    store = open_store(dest)
    if schema.VIDEOS_FOLDER not in store.names(""):
        raise FacesiftError(f"No results in {os.fspath(dest)}; give the folder that was --output.")
    return store


def read_results(dest: str | os.PathLike[str]) -> pa.Table:
    """The current rows of `dest`, the highest peak first and unscored videos last.

    After the stored columns come `flagged`, `copies`, the verdict's, and those of any `--list`.
    """
    catalog = Catalog(open_results(dest))
    return with_list_columns(catalog.store, catalog.exported(Ranking().rows(catalog)))[0]


def as_one_export(store: Store, runs: Sequence[Run]) -> pa.Table:
    """What `top_of` has given for several runs, in one order."""
    rows = schema.EXPORTED.empty_table()
    if runs:
        order = [("value", "descending"), ("uri", "ascending")]
        rows = pa.concat_tables(run.rows for run in runs).sort_by(order)
    return with_list_columns(store, rows.select(schema.EXPORTED.names))[0]


def read_faces(dest: str | os.PathLike[str]) -> pa.Table:
    """The faces that belong to the current rows of `dest`."""
    catalog = Catalog(open_results(dest), ["faces_scored"])
    return faces_of(catalog.store, catalog.query("FROM videos"))


def read_runs(catalog: Catalog) -> list[Run]:
    """Each with its rows, in order of uri."""
    of_run = "FROM videos WHERE model_hash = ? AND settings_id = ? ORDER BY uri"
    return [replace(run, rows=catalog.query(of_run, *run.key)) for run in catalog.runs()]


def faces_of(store: Store, rows: pa.Table) -> pa.Table:
    """Holds only those rows' faces in memory."""
    rows = rows.filter(pc.greater(rows["faces_scored"], 0))
    wanted = set(rows["result_id"].to_pylist())
    found = [schema.FACES.empty_table(), *take_results(store, schema.FACES_FOLDER, wanted)]
    if lost := only_results(rows, wanted)["cause"].null_count:  # a cause says that it is known
        raise DamagedFileError(
            store.location(schema.FACES_FOLDER), f"the faces of {lost:,} videos are missing"
        )
    return pa.concat_tables(found)


def take_results(store: Store, table: str, wanted: set[str]) -> Iterator[pa.Table]:
    """The rows of these results, each once. What is found is taken out of `wanted`."""
    for part in read_table(store, table, schema.TABLES[table]) if wanted else ():
        if here := wanted.intersection(part["result_id"].unique().to_pylist()):
            yield only_results(part, here)
            wanted -= here  # during a compaction, another file may hold a copy of them
            if not wanted:
                break


def only_results(rows: pa.Table, result_ids: Collection[str]) -> pa.Table:
    return rows.filter(pc.is_in(rows["result_id"], pa.array(result_ids, pa.string())))


def rows_of_each_result(by_result: pa.Table) -> Iterator[tuple[str, slice]]:
    """Where each result lies in a table that is sorted by `result_id`."""
    start = 0
    for each in by_result["result_id"].value_counts().to_pylist():
        yield each["values"], slice(start, start := start + each["counts"])
