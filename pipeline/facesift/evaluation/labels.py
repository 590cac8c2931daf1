"""A labels file, as people type it, spreadsheets save it and the review report writes it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from facesift.core.errors import FacesiftError
from facesift.core.spreadsheets import reading, records, unguard

REAL, FAKE = 0, 1

_COLUMNS = {
    "path": ("path", "uri", "filepath", "file", "filename", "video", "name"),
    "label": ("label", "class"),
    "drawn": ("drawn",),
    "sample": ("sample",),
    "version": ("version",),
    "split": ("split",),
    "group": ("group",),
    "method": ("method",),
}
_LABELS = {"real": REAL, "0": REAL, "fake": FAKE, "1": FAKE}
# A column of the user's own may be called "version" too. Ours is a size and a dash, and no date.
_OUR_VERSION = re.compile(r"(?!\d{4}-\d\d\b)\d+-.")
_OUR_SAMPLE = re.compile(r"(\d{1,9}) of ([0-9a-f]{8})")  # a video's number, and the sample's name


class Drawn(StrEnum):
    """How a video came to be labelled."""

    UNSAID = ""
    RANDOM = "random"  # in a sample, with the score hidden
    RANK = "rank"
    UNJUDGED = "unjudged"  # in a sample, but unseen, or its label there has been overruled
    OTHER = "other"  # in a sample, but its number there is not known


@dataclass(frozen=True, kw_only=True)
class Labelled:
    line: int
    path: str
    label: int | None  # None where the cell is empty: nobody has decided yet
    drawn: Drawn
    version: str  # of the file that was looked at; empty if unknown
    split: str = ""
    group: str = ""
    method: str = ""
    sample: str = ""  # the name of the one that it is in
    number: int = 0  # there, from 1


def read_labels(path: Path) -> list[Labelled]:
    """Every row. Two may name one video: only the caller can tell."""
    with reading(path) as text:
        table = records(text, _COLUMNS, required=("path", "label"))
        if table is None:
            raise FacesiftError(
                f"{path} has no header row that names a path and a label column; "
                "add `path,label` on top."
            )
        return [_entry(values, line, path) for line, values in table]


def _entry(values: dict[str, str], line: int, path: Path) -> Labelled:
    label = values["label"].lower()
    with suppress(ValueError):  # a spreadsheet may write 1 as 1.0, 1,00 or 1E+00
        label = f"{float(label.replace(',', '.')):g}"
    if label and not (values["path"] and label in _LABELS):
        raise FacesiftError(
            f"Line {line} of {path} has the path {values['path']!r} and the label "
            f"{values['label']!r}; give a file, and real or fake (or 0 for real and 1 for fake)."
        )
    try:
        drawn = Drawn(values.get("drawn", "").lower())
    except ValueError:
        raise FacesiftError(
            f"Line {line} of {path} was drawn by {values['drawn']!r}; "
            "use random, rank, unjudged, other or nothing."
        ) from None
    version, place = values.get("version", ""), _OUR_SAMPLE.fullmatch(values.get("sample", ""))
    return Labelled(
        line=line,
        path=unguard(values["path"]),
        label=None if drawn is Drawn.UNJUDGED else _LABELS.get(label),
        drawn=drawn,
        version=version if _OUR_VERSION.match(version) else "",
        split=values.get("split", ""),
        group=values.get("group", ""),
        method=values.get("method", ""),
        sample=place[2] if place else "",
        number=int(place[1]) if place else 0,
    )
