"""Which videos the page lists, and their rows, packed small."""

import base64
import gzip
import hashlib
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.records import Indices
from facesift.provenance.wording import describe
from facesift.results.filters import Measure
from facesift.results.runs import Run
from facesift.results.verdict import explained
from facesift.web.shown import SHOWN_COLUMNS, as_shown

# Of each ranking, and of the unscored. A browser would choke on a whole archive's rows.
MOST_LISTED = 100_000


class ListedVideos:
    """Places are among the run's rows."""

    def __init__(
        self, run: Run, orders: dict[Measure, list[str]], drawn: list[str], random: int
    ) -> None:
        """`orders` and `drawn` have the URIs of the scored videos, as ranked and at random."""
        self._run, uris = run, run.rows["uri"].combine_chunks()
        self.orders = {by: _places(order, uris) for by, order in orders.items()}
        self.sample = _places(drawn[:random], uris)
        self.sample_name = hashlib.sha256("\0".join(drawn).encode()).hexdigest()[:8]
        self.listed = self.leading(MOST_LISTED)

    def leading(self, count: int) -> Indices:
        """The top of each ranking, and the sample."""
        return np.unique(np.concatenate([self.sample, *(o[:count] for o in self.orders.values())]))

    def on_page(self, places: Indices) -> list[int]:
        return list(np.searchsorted(self.listed, places).tolist())

    def packed(self) -> str:
        """Columns as JSON, gzipped, in base 64."""
        rows = explained(self._run.rows.take(self.listed))
        videos = [as_shown(row) for row in rows.select(SHOWN_COLUMNS).to_pylist()]
        scored = {name: [video[name] for video in videos] for name in SHOWN_COLUMNS}
        ranks = {}
        for by, order in self.orders.items():
            rank = np.zeros(len(self._run.rows), int)
            rank[order] = np.arange(1, len(order) + 1)
            ranks[by] = rank[self.listed].tolist()
        unscored = self._run.rows.select(["uri", "status", "detail", "provenance"])
        unscored = unscored.filter(self._run.rows["score"].is_null())
        # Rare statuses first, so that they are the last to be cut off.
        counts = pc.value_counts(unscored["status"])
        commonness = counts.field(1).take(pc.index_in(unscored["status"], counts.field(0)))
        unscored = unscored.take(pc.sort_indices(commonness)[:MOST_LISTED]).to_pydict()
        unscored["provenance"] = list(map(describe, unscored["provenance"]))
        whole = {"scored": scored, "ranks": ranks, "unscored": unscored}
        text = json.dumps(whole, separators=(",", ":"), ensure_ascii=False)
        return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _places(wanted: list[str], uris: pa.Array) -> Indices:
    return np.asarray(pc.index_in(pa.array(wanted, pa.string()), uris), np.intp)
