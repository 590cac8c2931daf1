"""The labels that stand, as a labels file."""

import csv
import io
from collections.abc import Iterator

from facesift.core.spreadsheets import guard
from facesift.evaluation.labels import FAKE, Drawn, Labelled
from facesift.web.index import ResultIndex, Row
from facesift.web.review.labels import Entry, History, LabelLog

_HEADINGS = ("uri", "label", "drawn", "version", "reviewers", "labelled_at", "notes", "sample")


def labels_file(index: ResultIndex, labels: LabelLog, sampled: list[tuple[Row, Labelled]]) -> bytes:
    """A disputed video has a row for each side, which readers report as a conflict."""
    text = io.StringIO()
    text.write(",".join(_HEADINGS) + "\r\n")
    rows = (map(guard, cells) for cells in _rows(index, labels, sampled))
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def _rows(
    index: ResultIndex, labels: LabelLog, sampled: list[tuple[Row, Labelled]]
) -> Iterator[list[str]]:
    written: set[Entry] = set()
    for row, said in sampled:
        label, about = "", ["", "", ""]
        if said.label is not None:
            label, history = "fake" if said.label == FAKE else "real", labels.of(row)
            about = _who_when_and_notes(history, label)
            written.update(history.labels.values())
        yield [
            said.path,
            label,
            said.drawn,
            said.version,
            *about,
            f"{said.number} of {said.sample}",
        ]
    for history in labels.histories():
        standing = [*history.labels.values()]
        if not written.issuperset(standing) and (version := _version_now(index, standing[0])):
            drawn = Drawn.OTHER if history.blind_verdict else Drawn.RANK
            for label in sorted({str(entry.label) for entry in standing}):
                about = _who_when_and_notes(history, label)
                yield [standing[0].uri, label, drawn, version, *about, ""]


def _who_when_and_notes(history: History, label: str) -> list[str]:
    side = [entry for entry in history.labels.values() if entry.label == label]
    times = (entry.committed_at.isoformat(timespec="seconds") for entry in side)
    notes = " | ".join(f"{entry.reviewer}: {entry.note}" for entry in history.notes)
    return [", ".join(entry.reviewer for entry in side), max(times, default=""), notes]


def _version_now(index: ResultIndex, entry: Entry) -> str | None:
    """A file that was only touched keeps its label. None for a video that has been forgotten."""
    found = index.query(
        "SELECT version, sha256 FROM rows WHERE uri = ? ORDER BY committed_at DESC", [entry.uri]
    )
    same = (version for version, sha256 in found if sha256 and sha256 == entry.sha256)
    return next(same, entry.version) if found else None
