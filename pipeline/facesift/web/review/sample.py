"""The random sample that sets a threshold.

It is drawn once, from the videos scored by then, and stored. Rows that come later cannot join it
or reorder it, so each unbroken start of it stays a fair sample of those videos.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa

from facesift.core.errors import FacesiftError
from facesift.core.records import Status
from facesift.evaluation.labels import FAKE, REAL, Drawn, Labelled
from facesift.evaluation.matching import Matched, match_labelled
from facesift.evaluation.sampling import random_order
from facesift.evaluation.trained_videos import digests_in
from facesift.inference.bundle import Card
from facesift.results import schema
from facesift.results.calibrations import mark_out_of_date, read_calibrations
from facesift.results.rewriting import Rewriter, until_done
from facesift.results.runs import Run
from facesift.storage.uploads import is_upload
from facesift.web.following import Follower
from facesift.web.index import ResultIndex, Row
from facesift.web.index_tables import first_place
from facesift.web.review.labels import History, LabelLog
from facesift.web.review.rankings import Ranking, rows_named, rows_with_bytes_of

_LARGEST = 5000  # enough to bound false alarms at 0.1%
_MOST_UNSEEN = 100  # in a row; then the storage is away, and asking for the rest would take long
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
    population: int  # how many videos had a score by then
    uris: dict[int, str] = field(default_factory=dict)  # by number, from 1


@dataclass(frozen=True)
class Start:
    """A sample, as far as reviewers have got."""

    rows: list[Row]  # its members
    gap: Row | None  # the first that waits for a label

    @property
    def unjudged(self) -> set[str]:
        """As of this moment. It is never kept, so that an outage leaves no trace."""
        return {row["uri"] for row in self.rows if not row["verdict"]}


def as_labelled(row: Row, label: str | None, drawn: Drawn) -> Labelled:
    number = None if label is None else FAKE if label == "fake" else REAL
    return Labelled(line=0, path=row["uri"], label=number, drawn=drawn, version=row["version"])


def _said(sample: Sample, members: Iterable[Row], unjudged: set[str]) -> list[tuple[Row, Labelled]]:
    """What has been said in it, for `fairly_drawn` to judge. Forgotten videos leave no gap."""
    name, said = f"{int(sample.drawn_at.timestamp()):08x}", []
    for number, row in enumerate(members, 1):
        if row["verdict"]:
            sides = ("fake", "real") if row["verdict"] == "disputed" else (row["verdict"],)
            own = [as_labelled(row, side, Drawn.RANDOM) for side in sides]
        else:
            own = [as_labelled(row, None, Drawn.UNJUDGED)] * (row["uri"] in unjudged)
        said += [(row, replace(label, sample=name, number=number)) for label in own]
    while said and said[-1][1].drawn is Drawn.UNJUDGED:  # nobody has got so far
        said.pop()
    return said


class Samples:
    def __init__(
        self, index: ResultIndex, labels: LabelLog, can_be_seen: Callable[[Row], bool]
    ) -> None:
        self._index, self._labels, self.can_be_seen = index, labels, can_be_seen
        self._files: dict[str, pa.Table] = {}
        self._latest: dict[tuple[str, str], Sample] = {}
        self.follower = Follower(
            index.store, schema.SAMPLES_FOLDER, _COLUMNS, self._add, self._remove
        )

    def of(self, ranking: Ranking) -> Sample | None:
        return self._latest.get((ranking.model_hash, ranking.settings_id))

    def newest(self) -> Sample | None:
        return max([*self._latest.values()], key=lambda each: each.drawn_at, default=None)

    def draw(self, ranking: Ranking, reviewer: str, *, with_uploads: bool) -> None:
        """Videos keep their order from one draw to the next, so their labels count again."""
        until_done(lambda: self._draw(ranking, reviewer, with_uploads))

    def _draw(self, ranking: Ranking, reviewer: str, with_uploads: bool) -> None:
        rewriter = Rewriter(self._index.store)
        self._index.refresh()
        scored, now = sorted(self._scored(ranking)), datetime.now(UTC)
        uris = random_order(
            (uri, content) for _, uri, content in scored if with_uploads or not is_upload(uri)
        )
        if not uris:
            raise FacesiftError(
                "No scored video can be looked at, because uploads are deleted once they are "
                "checked. Screen a folder, or start the server with --keep-uploads."
            )
        if earlier := self.of(ranking):  # the clock may have gone back
            now = max(now, earlier.drawn_at + timedelta(microseconds=1))
        about = {"model_hash": ranking.model_hash, "settings_id": ranking.settings_id}
        drawn = {"reviewer": reviewer, "drawn_at": now, "population": len(scored)}
        members = [
            {"uri": uri, "number": number} | about | drawn
            for number, uri in enumerate(uris[:_LARGEST], 1)
        ]
        rows = pa.Table.from_pylist(members, _COLUMNS)
        self.follower.add(rows, rewriter.write(schema.SAMPLES_FOLDER, rows))

    def members(self, sample: Sample, ranking: Ranking, first: int = 1) -> Iterator[Row]:
        """In order, from that number. Each has its `number`, and its `verdict` in the sample."""
        numbers = sorted(n for n in [*sample.uris] if n >= first)
        for at in range(0, len(numbers), _ROWS_AT_ONCE):
            some = {number: sample.uris[number] for number in numbers[at : at + _ROWS_AT_ONCE]}
            rows = rows_named(self._index, ranking, [*some.values()])
            for number, uri in some.items():
                if (row := rows.get(uri)) and row["status"] in (Status.SCORED, Status.UNAVAILABLE):
                    yield row | {"number": number, "verdict": self._labels.of(row).blind_verdict}

    def start(self, sample: Sample, ranking: Ranking) -> Start:
        rows: list[Row] = []
        gap, unseen = None, 0
        for row in self.members(sample, ranking):
            if not row["verdict"] and self.can_be_seen(row):
                gap = gap or row
                # To end at a label that was overruled in the queue would be to end by a score.
                if not self._labels.of(row).was_in_a_sample:
                    break
            rows.append(row)
            if (unseen := 0 if row["verdict"] else unseen + 1) == _MOST_UNSEEN:
                break
        return Start(rows, gap)

    def said(self, sample: Sample, ranking: Ranking) -> list[tuple[Row, Labelled]]:
        return _said(sample, self.members(sample, ranking), self.start(sample, ranking).unjudged)

    def matched(
        self, sample: Sample, start: Start, ranking: Ranking, card: Card | None
    ) -> tuple[Run, Matched]:
        """As `calibrate` would match the download."""
        trained_on = digests_in(card)
        copies = rows_with_bytes_of(self._index, ranking, start.rows) if trained_on else []
        run = ranking.as_run([*{row["uri"]: row for row in start.rows + copies}.values()])
        labels = [label for _, label in _said(sample, start.rows, start.unjudged)]
        return run, match_labelled(labels, Path(), run.rows, set(), trained_on)

    def heed_corrections(self, histories: Iterable[History]) -> None:
        """Marks the thresholds that were set before one of these was corrected."""
        store = self._index.store
        revised = [h for h in histories if any(entry.is_blind for entry in h.entries[:-1])]
        for calibration in read_calibrations(store).values() if revised else ():
            if calibration.follows_labels and not calibration.out_of_date:
                set_at = datetime.fromisoformat(calibration.set_at)
                if any(history.was_corrected_after(set_at) for history in revised):
                    mark_out_of_date(store, calibration, "a label of its sample has been changed")
                    self._index.thresholds.refresh()

    def _scored(self, ranking: Ranking) -> Iterator[tuple[int, str, int]]:
        """When each was committed, its URI and its content."""
        first, end = first_place(ranking.number), first_place(ranking.number, None)
        while some := self._index.query(
            """SELECT committed_at, uri, content, place FROM rows
            WHERE place >= ? AND place < ? ORDER BY place LIMIT ?""",
            [first, end, _NAMES_AT_ONCE],
        ):
            yield from (row[:-1] for row in some)
            first = some[-1][-1] + 1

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
