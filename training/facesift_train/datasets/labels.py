"""A labels file, as people type it and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from facesift.errors import FacesiftError
from facesift_train.datasets.samples import FAKE, REAL, Split

_COLUMNS = {
    "path": ("path", "uri", "filepath", "file", "filename", "video", "name"),
    "label": ("label", "class"),
    "split": ("split",),
    "group": ("group",),
    "method": ("method",),
}
_LABELS = {"real": REAL, "0": REAL, "fake": FAKE, "1": FAKE}
SPLIT_NAMES = {split.value: split for split in Split} | {
    "valid": Split.VAL,
    "validation": Split.VAL,
}
_SEPARATORS = ",;\t|"
_ROWS_BEFORE_HEADER = 20

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Labelled:
    path: str
    label: int
    split: Split | None
    group: str
    method: str


def read_labels(path: Path) -> list[Labelled]:
    try:
        columns, rows = _table(path.read_text(encoding="utf-8-sig"), path)
        labelled: dict[str, Labelled] = {}
        for line, cells in rows:
            if _columns(cells):
                continue  # the header again, where two files were joined
            values = {name: "".join(cells[place : place + 1]) for name, place in columns.items()}
            entry = _entry(values, f"Line {line} of {path}")
            if labelled.setdefault(entry.path, entry) != entry:
                raise FacesiftError(
                    f"Line {line} of {path} disagrees with an earlier one about {entry.path}; "
                    "keep one of them."
                )
    except OSError as error:
        raise FacesiftError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise FacesiftError(f"{path} is not CSV in UTF-8; save it as 'CSV UTF-8'.") from error
    return list(labelled.values())


def _table(text: str, path: Path) -> tuple[dict[str, int], Iterator[Row]]:
    """The separator is whichever one reveals a header."""
    for separator in _SEPARATORS:
        rows = _rows(text, separator)
        for _, cells in islice(rows, _ROWS_BEFORE_HEADER):
            if columns := _columns(cells):
                return columns, rows
    raise FacesiftError(
        f"{path} has no header row that names a path and a label column; add `path,label` on top."
    )


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells


def _columns(cells: list[str]) -> dict[str, int]:
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    columns = {
        column: names.index(spelling)
        for column, spellings in _COLUMNS.items()
        for spelling in reversed(spellings)  # so that the first spelling wins
        if spelling in names
    }
    return columns if {"path", "label"} <= columns.keys() else {}


def _entry(values: dict[str, str], where: str) -> Labelled:
    label = values["label"].lower()
    with suppress(ValueError):  # a spreadsheet may write 1 as 1.0, 1,00 or 1E+00
        label = f"{float(label.replace(',', '.')):g}"
    split = values.get("split", "").lower()
    if not values["path"] or label not in _LABELS:
        raise FacesiftError(
            f"{where} has the path {values['path']!r} and the label {values['label']!r}; "
            "give a file, and real or fake (or 0 for real and 1 for fake)."
        )
    if split and split not in SPLIT_NAMES:
        raise FacesiftError(f"{where} has the split {values['split']!r}; use train, val or test.")
    return Labelled(
        values["path"],
        _LABELS[label],
        SPLIT_NAMES.get(split),
        values.get("group", ""),
        values.get("method", ""),
    )
