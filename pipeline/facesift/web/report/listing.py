"""Which videos the page lists, and their rows, packed small."""

import base64
import gzip
import hashlib
import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.provenance import describe
from facesift.core.records import Indices
from facesift.results.measures import Measure
from facesift.results.runs import Run

# Of each ranking, and of the unscored. A browser would choke on a whole archive's rows.
MOST_LISTED = 100_000
_BINS = 40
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
]
_DECIMALS = {
    "score": 3,
    "peak_score": 3,
    "peak_start_s": 2,
    "peak_end_s": 2,
    "duration_s": 1,
    "covered_s": 1,
    "longest_gap_s": 1,
    "face_px": 0,
}


class Listing:
    """Places are among the run's rows."""

    def __init__(self, run: Run, flags: pa.ChunkedArray, random: int, seed: int) -> None:
        self._run, self._flags = run, flags
        is_scored = ~np.isnan(run.values(Measure.SCORE))
        self.scored, self.unscored = np.flatnonzero(is_scored), np.flatnonzero(~is_scored)
        self.orders = {
            by: self.scored[np.argsort(-run.values(by)[self.scored], kind="stable")]
            for by in Measure
            if by is Measure.SCORE or run.has_peaks
        }
        self.sample = self._draw(random, seed)
        self.listed = self.leading(MOST_LISTED)

    def leading(self, count: int) -> Indices:
        """The top of each ranking, and the sample."""
        return np.unique(np.concatenate([self.sample, *(o[:count] for o in self.orders.values())]))

    def on_page(self, places: Indices) -> list[int]:
        return list(np.searchsorted(self.listed, places).tolist())

    def histograms(self) -> dict[Measure, list[int]]:
        values = {by: np.clip(self._run.values(by)[self.scored], 0, 1) for by in self.orders}
        return {by: np.histogram(each, _BINS, (0, 1))[0].tolist() for by, each in values.items()}

    def packed(self) -> str:
        """Columns as JSON, gzipped, in base 64."""
        rows = self._run.rows.take(self.listed)
        scored: dict[str, Any] = rows.select(_AS_THEY_ARE).to_pydict()
        for name, decimals in _DECIMALS.items():
            values = rows[name].to_pylist()
            scored[name] = [value and round(value, decimals) for value in values]
        scored["flagged"] = self._flags.take(self.listed).to_pylist()
        scored["provenance"] = list(map(describe, rows["provenance"].to_pylist()))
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

    def _draw(self, count: int, seed: int) -> Indices:
        """By name alone: a larger sample extends a smaller, and every model gets the same one."""
        if not count:
            return self.scored[:0]
        uris = self._run.rows["uri"].take(self.scored).to_pylist()
        lots = [hashlib.sha256(f"{seed}/{uri}".encode()).digest() for uri in uris]
        return self.scored[np.argsort(np.array(lots, "S32"))[:count]]
