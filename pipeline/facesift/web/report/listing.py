"""Which videos the page lists, and their rows, packed small."""

import base64
import gzip
import hashlib
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.provenance import describe
from facesift.core.records import Floats, Indices
from facesift.evaluation.sampling import random_order
from facesift.results.copies import COPY_COLUMNS, Copies, contents
from facesift.results.measures import Measure
from facesift.results.runs import Run
from facesift.web.shown import HISTOGRAM_BINS, SHOWN_COLUMNS, as_shown

# Of each ranking, and of the unscored. A browser would choke on a whole archive's rows.
MOST_LISTED = 100_000


class Listing:
    """Places are among the run's rows."""

    def __init__(
        self, run: Run, flags: pa.ChunkedArray, random: int, seed: int, *, each_copy: bool = False
    ) -> None:
        self._run, self._flags, self._copies = run, flags, Copies.of(run.rows)
        is_scored = ~np.isnan(run.values(Measure.SCORE))
        self.scored, self.unscored = np.flatnonzero(is_scored), np.flatnonzero(~is_scored)
        self.orders = {
            by: self._order(run.values(by), each_copy=each_copy)
            for by in Measure
            if by is Measure.SCORE or run.has_peaks
        }
        order = self._draw(seed) if random else []
        self.sample: Indices = pc.index_in(
            pa.array(order[:random], pa.string()), run.rows["uri"].combine_chunks()
        ).to_numpy()
        self.sample_name = hashlib.sha256("\0".join(order).encode()).hexdigest()[:8]
        self.listed = self.leading(MOST_LISTED)

    def leading(self, count: int) -> Indices:
        """The top of each ranking, and the sample."""
        return np.unique(np.concatenate([self.sample, *(o[:count] for o in self.orders.values())]))

    def on_page(self, places: Indices) -> list[int]:
        return list(np.searchsorted(self.listed, places).tolist())

    def histograms(self) -> dict[Measure, list[int]]:
        values = {by: np.clip(self._run.values(by)[self.scored], 0, 1) for by in self.orders}
        return {
            by: np.histogram(each, HISTOGRAM_BINS, (0, 1))[0].tolist()
            for by, each in values.items()
        }

    def packed(self) -> str:
        """Columns as JSON, gzipped, in base 64."""
        rows = self._run.rows.take(self.listed)
        rows = rows.append_column("flagged", self._flags.take(self.listed))
        rows = rows.append_column("copies", pa.array(self._copies.counts(self.listed)))
        videos = [as_shown(row) for row in rows.select(SHOWN_COLUMNS).to_pylist()]
        scored = {name: [video[name] for video in videos] for name in SHOWN_COLUMNS}
        ranks = {}
        for by, order in self.orders.items():
            rank = np.zeros(len(self._run.rows), int)
            rank[order] = np.arange(1, len(order) + 1)
            ranks[by] = rank[self.listed].tolist()
        unscored = self._run.rows.select(["uri", "status", "detail", "provenance"]).take(
            self.unscored
        )
        # Rare statuses first, so that they are the last to be cut off.
        counts = pc.value_counts(unscored["status"])
        commonness = counts.field(1).take(pc.index_in(unscored["status"], counts.field(0)))
        unscored = unscored.take(pc.sort_indices(commonness)[:MOST_LISTED]).to_pydict()
        unscored["provenance"] = list(map(describe, unscored["provenance"]))
        whole = {"scored": scored, "ranks": ranks, "unscored": unscored}
        text = json.dumps(whole, separators=(",", ":"), ensure_ascii=False)
        return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()

    def _order(self, values: Floats, *, each_copy: bool) -> Indices:
        places = self.scored if each_copy else self.scored[self._copies.shown(values)[self.scored]]
        return places[np.argsort(-values[places], kind="stable")]

    def _draw(self, seed: int) -> list[str]:
        rows = self._run.rows.select(["committed_at", *COPY_COLUMNS]).take(self.scored)
        rows = rows.sort_by("committed_at")
        videos = zip(rows["uri"].to_pylist(), contents(rows).to_pylist(), strict=True)
        return random_order(videos, seed)
