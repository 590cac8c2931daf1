"""The labels that stand, as a labels file."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator

from facesift.core.spreadsheets import guard
from facesift.evaluation.labels import FAKE, Drawn, Labelled
from facesift.results.catalog import Catalog, Row
from facesift.results.labels import Entry, History, LabelLog

_HEADINGS = ("uri", "label", "drawn", "version", "reviewers", "labelled_at", "notes", "sample")


def labels_file(catalog: Catalog, labels: LabelLog, sampled: list[tuple[Row, Labelled]]) -> bytes:
    """A disputed video has a row for each side, which readers report as a conflict."""
    text = io.StringIO()
    text.write(",".join(_HEADINGS) + "\r\n")
    rows = (map(guard, cells) for cells in _rows(catalog, labels, sampled))
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def _rows(
    catalog: Catalog, labels: LabelLog, sampled: list[tuple[Row, Labelled]]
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
    rows, uris = defaultdict(list), [entry.uri for entry in labels.entries()]
    for row in catalog.rows("uri IN (SELECT unnest(?::TEXT[])) ORDER BY committed_at DESC", uris):
        rows[row["uri"]].append(row)
    for history in labels.histories():
        given = [*history.labels.values()]
        if (
            not given
            and history.notes
            and (version := _version_now(rows[history.notes[0].uri], history.notes[0]))
        ):
            yield [
                history.notes[0].uri,
                "",
                Drawn.RANK,
                version,
                *_who_when_and_notes(history, ""),
                "",
            ]
        if not written.issuperset(given) and (
            version := _version_now(rows[given[0].uri], given[0])
        ):
            drawn = Drawn.OTHER if history.blind_label else Drawn.RANK
            for label in sorted({str(entry.label) for entry in given}):
                about = _who_when_and_notes(history, label)
                yield [given[0].uri, label, drawn, version, *about, ""]


def _who_when_and_notes(history: History, label: str) -> list[str]:
    side = [entry for entry in history.labels.values() if entry.label == label]
    times = (entry.committed_at.isoformat(timespec="seconds") for entry in side)
    notes = " | ".join(f"{entry.reviewer}: {entry.note}" for entry in history.notes)
    return [", ".join(entry.reviewer for entry in side), max(times, default=""), notes]


def _version_now(found: list[Row], entry: Entry) -> str | None:
    """A file that was only touched keeps its label. None for a video that has been forgotten."""
    same = (row["version"] for row in found if row["sha256"] and row["sha256"] == entry.sha256)
    return next(same, entry.version) if found else None
