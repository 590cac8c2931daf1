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
from facesift.evaluation.sampling import random_order, scored_by_age
from facesift.evaluation.trained_videos import digests_in
from facesift.inference.bundle import Card
from facesift.results import schema
from facesift.results.calibrations import mark_out_of_date, read_calibrations
from facesift.results.cases import Cases
from facesift.results.catalog import Catalog, Row
from facesift.results.copies import COPY_COLUMNS
from facesift.results.following import Follower
from facesift.results.labels import History
from facesift.results.rewriting import Rewriter, until_done
from facesift.results.runs import Run
from facesift.storage.uploads import is_upload

_LARGEST = 5000  # enough to bound false alarms at 0.1%
_MOST_UNSEEN = 100  # in a row; then the storage is away, and asking for the rest would take long
_ROWS_AT_ONCE = 500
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
        return {row["uri"] for row in self.rows if not row["label"]}


def as_labelled(row: Row, label: str | None, drawn: Drawn) -> Labelled:
    number = None if label is None else FAKE if label == "fake" else REAL
    return Labelled(line=0, path=row["uri"], label=number, drawn=drawn, version=row["version"])


def as_table(rows: Iterable[Row]) -> pa.Table:
    """With the columns that labels are matched, and thresholds set, by."""
    return schema.as_table(rows, *COPY_COLUMNS, "score", "peak_score", "cause")


def _said(sample: Sample, members: Iterable[Row], unjudged: set[str]) -> list[tuple[Row, Labelled]]:
    """What has been said in it, for `fairly_drawn` to judge. Forgotten videos leave no gap."""
    name, said = f"{int(sample.drawn_at.timestamp()):08x}", []
    for number, row in enumerate(members, 1):
        if row["label"]:
            sides = ("fake", "real") if row["label"] == "disputed" else (row["label"],)
            own = [as_labelled(row, side, Drawn.RANDOM) for side in sides]
        else:
            own = [as_labelled(row, None, Drawn.UNJUDGED)] * (row["uri"] in unjudged)
        said += [(row, replace(label, sample=name, number=number)) for label in own]
    while said and said[-1][1].drawn is Drawn.UNJUDGED:  # nobody has got so far
        said.pop()
    return said


class Samples:
    def __init__(self, catalog: Catalog, cases: Cases, can_be_seen: Callable[[Row], bool]) -> None:
        self._catalog, self._labels, self.can_be_seen = catalog, cases.labels, can_be_seen
        self._families = cases.footage.families
        self._files: dict[str, pa.Table] = {}
        self._latest: dict[tuple[str, str], Sample] = {}
        self.follower = Follower(
            catalog.store, schema.SAMPLES_FOLDER, _COLUMNS, self._add, self._remove
        )

    def of(self, run: Run) -> Sample | None:
        return self._latest.get(run.key)

    def newest(self) -> Sample | None:
        return max([*self._latest.values()], key=lambda each: each.drawn_at, default=None)

    def draw(self, run: Run, reviewer: str, *, with_uploads: bool) -> None:
        """Videos keep their order from one draw to the next, so their labels count again."""
        until_done(lambda: self._draw(run, reviewer, with_uploads))

    def _draw(self, run: Run, reviewer: str, with_uploads: bool) -> None:
        rewriter = Rewriter(self._catalog.store)
        self._catalog.follower.refresh()
        scored, now = scored_by_age(self._catalog, run), datetime.now(UTC)
        uris = random_order(each for each in scored if with_uploads or not is_upload(each[0]))
        if not uris:
            raise FacesiftError(
                "No scored video can be looked at, because uploads are deleted once they are "
                "checked. Screen a folder, or start the server with --keep-uploads."
            )
        if earlier := self.of(run):  # the clock may have gone back
            now = max(now, earlier.drawn_at + timedelta(microseconds=1))
        about = {"model_hash": run.model_hash, "settings_id": run.settings_id}
        drawn = {"reviewer": reviewer, "drawn_at": now, "population": len(scored)}
        members = [
            {"uri": uri, "number": number} | about | drawn
            for number, uri in enumerate(uris[:_LARGEST], 1)
        ]
        rows = pa.Table.from_pylist(members, _COLUMNS)
        self.follower.add(rows, rewriter.write(schema.SAMPLES_FOLDER, rows))

    def members(self, sample: Sample, run: Run, first: int = 1) -> Iterator[Row]:
        """In order, from that number. Each has its `number`, and its `label` in the sample."""
        numbers = sorted(n for n in [*sample.uris] if n >= first)
        for at in range(0, len(numbers), _ROWS_AT_ONCE):
            some = {number: sample.uris[number] for number in numbers[at : at + _ROWS_AT_ONCE]}
            rows = self._catalog.rows_with(run, "uri", some.values())
            for number, uri in some.items():
                if (row := rows.get(uri)) and row["status"] in (Status.SCORED, Status.UNAVAILABLE):
                    yield row | {"number": number, "label": self._labels.of(row).blind_label}

    def start(self, sample: Sample, run: Run) -> Start:
        rows: list[Row] = []
        gap, unseen = None, 0
        for row in self.members(sample, run):
            if not row["label"] and self.can_be_seen(row):
                gap = gap or row
                # To end at a label that was overruled in the queue would be to end by a score.
                if not self._labels.of(row).was_in_a_sample:
                    break
            rows.append(row)
            if (unseen := 0 if row["label"] else unseen + 1) == _MOST_UNSEEN:
                break
        return Start(rows, gap)

    def said(self, sample: Sample, run: Run) -> list[tuple[Row, Labelled]]:
        return _said(sample, self.members(sample, run), self.start(sample, run).unjudged)

    def matched(
        self, sample: Sample, start: Start, run: Run, card: Card | None
    ) -> tuple[Run, Matched]:
        """As `calibrate` would match the download."""
        trained_on = digests_in(card)
        hashes = [row["sha256"] for row in start.rows if trained_on]
        rows = {row["uri"]: row for row in start.rows} | self._catalog.rows_with(
            run, "sha256", hashes
        )
        run = replace(run, rows=as_table(rows.values()))
        labels = [label for _, label in _said(sample, start.rows, start.unjudged)]
        return run, match_labelled(labels, Path(), run.rows, set(), trained_on, self._families)

    def heed_corrections(self, histories: Iterable[History]) -> None:
        """Marks the thresholds that were set before one of these was corrected."""
        store = self._catalog.store
        revised = [h for h in histories if any(entry.is_blind for entry in h.entries[:-1])]
        for calibration in read_calibrations(store).values() if revised else ():
            if calibration.follows_labels and not calibration.out_of_date:
                set_at = datetime.fromisoformat(calibration.set_at)
                if any(history.was_corrected_after(set_at) for history in revised):
                    mark_out_of_date(store, calibration, "a label of its sample has been changed")
                    self._catalog.thresholds.refresh()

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
