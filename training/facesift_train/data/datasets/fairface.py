"""FairFace: photographs of real people, from which twins are made."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from facesift.core.errors import FacesiftError
from facesift.core.spreadsheets import reading, records
from facesift_train.data.datasets.downloads import locate
from facesift_train.data.samples import REAL, Dataset, Kind, Sample, Split

# Its validation split is never learnt from, or used to choose a checkpoint.
_TABLES = {Split.TRAIN: "fairface_label_train.csv", Split.TEST: "fairface_label_val.csv"}
_HEADINGS = {
    "file": ("file", "filename"),
    "age": ("age",),
    "gender": ("gender",),
    "race": ("race",),
}
_CHILDREN = ("0-2", "3-9", "10-19")
_ADULTS = ("20-29", "30-39", "40-49", "50-59", "60-69", "more than 70")
# Many are enlarged from a few dozen pixels, and a forgery of one of those cannot be seen.
_SHARP_SHARE = 0.45


@dataclass(frozen=True)
class Portrait:
    file: str
    age: str
    gender: str
    race: str


def read_fairface(folder: Path) -> Dataset:
    root = locate(folder, *_TABLES.values(), expected=" and ".join(_TABLES.values()))
    listed = {split: read_portraits(root / name) for split, name in _TABLES.items()}
    adults = {split: [p for p in each if p.age in _ADULTS] for split, each in listed.items()}
    present = {s: [p for p in each if (root / p.file).is_file()] for s, each in adults.items()}
    if not present[Split.TRAIN]:
        raise FacesiftError(f"{root} has no picture under train/; unpack the pictures there.")
    chosen = present | {Split.TRAIN: _sharpest(present[Split.TRAIN], root)}
    return Dataset(
        name="fairface",
        credits=["FairFace, Kärkkäinen and Joo (2021), github.com/joojs/fairface, CC BY 4.0"],
        terms="CC BY 4.0",
        samples=[
            Sample(
                key=each.file,
                path=root / each.file,
                label=REAL,
                split=split,
                group=each.file,
                kind=Kind.STILL,
                cut_close=True,
            )
            for split, portraits in chosen.items()
            for each in portraits
        ],
        expected=_count(listed),
        left_out={
            "are under 20": _count(listed) - _count(adults),
            "are too blurred to forge": _count(present) - _count(chosen),
        },
    )


def read_portraits(table: Path) -> list[Portrait]:
    with reading(table) as text:
        rows = records(text, _HEADINGS, _HEADINGS.keys())
        if rows is None:
            raise FacesiftError(f"{table} needs the columns {', '.join(_HEADINGS)}; download it.")
        portraits = {}
        for line, row in rows:
            if (age := row["age"].lower()) not in _CHILDREN + _ADULTS:
                raise FacesiftError(
                    f"Line {line} of {table} has the age {row['age']!r}, which is not FairFace's. "
                    "A spreadsheet turns ages such as 3-9 into dates; download the file again."
                )
            file = row["file"].replace("\\", "/")
            portraits[file] = Portrait(file, age, row["gender"].lower(), row["race"].lower())
    return list(portraits.values())


def _count(splits: dict[Split, list[Portrait]]) -> int:
    return sum(map(len, splits.values()))


def _sharpest(portraits: list[Portrait], root: Path) -> list[Portrait]:
    """Within each race and gender, since dark or smooth skin would otherwise count as blur."""
    groups = defaultdict(list)
    for portrait in portraits:
        groups[portrait.race, portrait.gender].append(portrait)
    return [
        portrait
        for group in groups.values()
        for portrait in sorted(group, key=lambda each: -_sharpness(root / each.file))[
            : max(1, round(len(group) * _SHARP_SHARE))
        ]
    ]


def _sharpness(path: Path) -> float:
    """Fine detail in the middle of the face, against coarse."""
    import cv2  # here, so that `facesift-train --help` does not wait for it

    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if grey is None:
        return 0
    edge = len(grey) // 5
    middle = grey[edge:-edge, edge:-edge].astype("float32")
    soft, softer = (cv2.GaussianBlur(middle, (0, 0), sigma) for sigma in (1, 3))
    return float((middle - soft).std() / ((soft - softer).std() + 1))
