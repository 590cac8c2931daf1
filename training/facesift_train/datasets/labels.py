"""A labels file, as people type it and spreadsheets save it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from facesift.errors import FacesiftError
from facesift.spreadsheets import reading, records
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


@dataclass(frozen=True)
class Labelled:
    path: str
    label: int
    split: Split | None
    group: str
    method: str


def read_labels(path: Path) -> list[Labelled]:
    labelled: dict[str, Labelled] = {}
    with reading(path) as text:
        table = records(text, _COLUMNS, required=("path", "label"))
        if table is None:
            raise FacesiftError(
                f"{path} has no header row that names a path and a label column; "
                "add `path,label` on top."
            )
        for line, values in table:
            entry = _entry(values, f"Line {line} of {path}")
            if labelled.setdefault(entry.path, entry) != entry:
                raise FacesiftError(
                    f"Line {line} of {path} disagrees with an earlier one about {entry.path}; "
                    "keep one of them."
                )
    return list(labelled.values())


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
