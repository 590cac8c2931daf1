"""The random sample that sets a threshold.

It is drawn once, from the videos scored by then, and stored. Rows that come later cannot join it
or reorder it, so each unbroken start of it stays a fair sample of those videos.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa

from facesift.evaluation.labels import FAKE, REAL, Drawn, Labelled
from facesift.evaluation.matching import Matched, match_labelled
from facesift.evaluation.trained_videos import digests_in
from facesift.inference.bundle import Card
from facesift.results import schema
from facesift.results.rewriting import Rewriter, until_done
from facesift.results.runs import Run
from facesift.web.following import Follower
from facesift.web.index import ResultIndex, Row
from facesift.web.index_tables import first_place
from facesift.web.review.labels import LabelLog
from facesift.web.review.rankings import Ranking, rows_named
from facesift.web.shown import random_order

_LARGEST = 5000  # enough to bound false alarms at 0.1%
_ROWS_AT_ONCE, _NAMES_AT_ONCE = 100, 20_000
_COLUMNS = pa.schema(
    {
        **dict.fromkeys(("uri", "model_hash", "settings_id", "reviewer"), pa.string()),
        "drawn_at": pa.timestamp("us", "UTC"),
        **dict.fromkeys(("number", "population"), pa.int32()),
    },
    schema.VIDEOS.metadata,
)


@dataclass
class Sample:
    drawn_at: datetime
    reviewer: str
    population: int  # how many videos it was drawn from
    uris: dict[int, str] = field(default_factory=dict)  # by number, from 1
    # Nobody can look at these, whatever they scored, so passing over them biases nothing.
    unseeable: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Start:
    """The unbroken start of a sample."""

    rows: list[Row]  # each with its `number` and `verdict`
    gap: Row | None  # the first that is unlabelled or disputed

    def matched(self, ranking: Ranking, card: Card | None) -> tuple[Run, Matched]:
        """Copies count once, and videos that the model learned from not at all."""
        run = ranking.as_run(self.rows)
        labels = [as_labelled(row, row["verdict"], Drawn.RANDOM) for row in self.rows]
        return run, match_labelled(labels, Path(), run.rows, set(), digests_in(card))


def as_labelled(row: Row, label: str, drawn: Drawn) -> Labelled:
    return Labelled(
        line=0,
        path=row["uri"],
        label=FAKE if label == "fake" else REAL,
        drawn=drawn,
        version=row["version"],
        split="",
        group="",
        method="",
    )


class Samples:
    def __init__(
        self, index: ResultIndex, labels: LabelLog, can_be_seen: Callable[[Row], bool]
    ) -> None:
        self._index, self._labels, self._can_be_seen = index, labels, can_be_seen
        self._files: dict[str, pa.Table] = {}
        self._latest: dict[tuple[str, str], Sample] = {}
        self.follower = Follower(
            index.store, schema.SAMPLES_FOLDER, _COLUMNS, self._add, self._remove
        )

    def of(self, ranking: Ranking) -> Sample | None:
        return self._latest.get((ranking.model_hash, ranking.settings_id))

    def newest(self) -> Sample | None:
        return max([*self._latest.values()], key=lambda each: each.drawn_at, default=None)

    def draw(self, ranking: Ranking, reviewer: str) -> None:
        """Videos keep their order from one draw to the next, so their labels count again."""
        until_done(lambda: self._draw(ranking, reviewer))

    def _draw(self, ranking: Ranking, reviewer: str) -> None:
        rewriter = Rewriter(self._index.store)
        self._index.refresh()
        uris, now = list(self._scored(ranking)), datetime.now(UTC)
        if earlier := self.of(ranking):  # the clock may have gone back
            now = max(now, earlier.drawn_at + timedelta(microseconds=1))
        about = {"model_hash": ranking.model_hash, "settings_id": ranking.settings_id}
        drawn = {"reviewer": reviewer, "drawn_at": now, "population": len(uris)}
        members = [
            {"uri": uris[place], "number": number} | about | drawn
            for number, place in enumerate(random_order(uris)[:_LARGEST], 1)
        ]
        rows = pa.Table.from_pylist(members, _COLUMNS)
        self.follower.add(rows, rewriter.write(schema.SAMPLES_FOLDER, rows))

    def members(self, sample: Sample, ranking: Ranking, first: int = 1) -> Iterator[Row]:
        """In order, from that number. Each has its `number` and `verdict`."""
        numbers = sorted(n for n in [*sample.uris] if n >= first and n not in sample.unseeable)
        for at in range(0, len(numbers), _ROWS_AT_ONCE):
            some = {number: sample.uris[number] for number in numbers[at : at + _ROWS_AT_ONCE]}
            rows = rows_named(self._index, ranking, [*some.values()])
            for number, uri in some.items():
                if uri in rows and (row := rows[uri])["score"] is not None:
                    yield row | {"number": number, "verdict": self._labels.of(row).verdict}

    def start(self, sample: Sample, ranking: Ranking) -> Start:
        """A disputed video is a gap too: leaving out the hard ones would flatter the model."""
        rows = []
        for row in self.members(sample, ranking):
            if row["verdict"] in ("real", "fake"):
                rows.append(row)
            elif row["verdict"] or self._can_be_seen(row):
                return Start(rows, row)
            else:
                sample.unseeable.add(row["number"])
        return Start(rows, None)

    def _scored(self, ranking: Ranking) -> Iterator[str]:
        first, end = first_place(ranking.number), first_place(ranking.number, None)
        while some := self._index.query(
            "SELECT place, uri FROM rows WHERE place >= ? AND place < ? ORDER BY place LIMIT ?",
            [first, end, _NAMES_AT_ONCE],
        ):
            yield from (uri for _, uri in some)
            first = some[-1][0] + 1

    def _add(self, rows: pa.Table, name: str) -> None:
        self._files[name] = rows
        self._latest = _latest_in([*self._files.values()])

    def _remove(self, names: set[str]) -> None:
        for name in names:
            del self._files[name]
        self._latest = _latest_in([*self._files.values()])


def _latest_in(parts: list[pa.Table]) -> dict[tuple[str, str], Sample]:
    latest: dict[tuple[str, str], Sample] = {}
    for part in parts:
        for row in part.to_pylist():
            key = row["model_hash"], row["settings_id"]
            if key not in latest or latest[key].drawn_at < row["drawn_at"]:
                latest[key] = Sample(row["drawn_at"], row["reviewer"], row["population"])
            if latest[key].drawn_at == row["drawn_at"]:
                latest[key].uris[row["number"]] = row["uri"]
    return latest
