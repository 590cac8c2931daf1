"""The labels that stand, as a labels file."""

import csv
import io
from collections.abc import Iterator

from facesift.core.spreadsheets import guard
from facesift.evaluation.labels import Drawn
from facesift.web.index import ResultIndex, Row
from facesift.web.review.labels import Entry, History, LabelLog

_HEADINGS = ("uri", "label", "drawn", "version", "reviewers", "labelled_at", "notes")


def labels_file(index: ResultIndex, labels: LabelLog, sampled: list[Row]) -> bytes:
    """`sampled` is the unbroken start of the sample.

    A disputed video has a row for each side, which every reader of the file reports as a conflict.
    """
    random = {entry for row in sampled for entry in labels.of(row).entries}
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    text.write(",".join(_HEADINGS) + "\r\n")
    for history in labels.histories():
        writer.writerows(map(guard, cells) for cells in _rows(index, history, random))
    return text.getvalue().encode("utf-8-sig")


def _rows(index: ResultIndex, history: History, random: set[Entry]) -> Iterator[list[str]]:
    standing = [*history.labels.values()]
    notes = " | ".join(f"{entry.reviewer}: {entry.note}" for entry in history.notes)
    if not random.isdisjoint(standing):
        drawn = Drawn.RANDOM
    else:
        drawn = Drawn.RANK if all(each.drawn == Drawn.RANK for each in standing) else Drawn.OTHER
    for label in sorted({str(entry.label) for entry in standing}):
        side = [entry for entry in standing if entry.label == label]
        who = ", ".join(entry.reviewer for entry in side)
        when = max(entry.committed_at for entry in side).isoformat(timespec="seconds")
        if version := _version_now(index, standing[0]):
            yield [standing[0].uri, label, drawn, version, who, when, notes]


def _version_now(index: ResultIndex, entry: Entry) -> str | None:
    """A file that was only touched keeps its label. None for a video that has been forgotten."""
    found = index.query(
        "SELECT version, sha256 FROM rows WHERE uri = ? ORDER BY committed_at DESC", [entry.uri]
    )
    same = (version for version, sha256 in found if sha256 and sha256 == entry.sha256)
    return next(same, entry.version) if found else None
