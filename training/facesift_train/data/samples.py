"""What every dataset reader returns, and what they share."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from facesift.core.errors import FacesiftError
from facesift.evaluation.labels import FAKE as FAKE
from facesift.evaluation.labels import REAL as REAL
from facesift.sources.names import VIDEO_EXTENSIONS

STILL_EXTENSIONS = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"})
NON_COMMERCIAL = "for non-commercial research only, under the dataset's own agreement"
_NAMES_SHOWN = 8


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"


class Kind(StrEnum):
    VIDEO = "video"
    STILL = "still"
    ARCHIVE = "archive"  # of face sequences, each of which counts as a video


@dataclass(frozen=True, kw_only=True)
class Sample:
    key: str  # the whole relative path, because file names repeat
    path: Path
    label: int
    split: Split
    group: str  # the source video, shared with everything forged from it
    method: str = ""
    kind: Kind = Kind.VIDEO
    mask: Path | None = None
    cut_close: bool = False  # a still that shows one face, and less around it than the crop does


@dataclass(frozen=True, kw_only=True)
class Dataset:
    name: str
    credit: str
    terms: str
    samples: list[Sample]
    expected: int | None = None  # videos in a whole download
    left_out: dict[str, int] = field(default_factory=dict)  # how many, by reason


def key_of(path: Path, root: Path) -> str:
    return os.fsencode(os.path.relpath(path, root)).decode(errors="backslashreplace")


def child(folder: Path, *names: str) -> Path | None:
    """The entry with one of these names, in any letter case, and with spaces for underscores."""
    for entry in sorted(folder.iterdir()) if folder.is_dir() else []:
        if entry.name.lower().replace(" ", "_") in (name.lower() for name in names):
            return entry
    return None


def locate(folder: Path, *names: str, expected: str) -> Path:
    """`folder`, or the one inside it that unpacking made, whichever holds one of these names."""
    if not folder.is_dir():
        raise FacesiftError(f"{folder} is not a folder; check the path.")
    if child(folder, *names):
        return folder
    inner = [entry for entry in folder.iterdir() if child(entry, *names)]
    if len(inner) != 1:
        raise wrong_layout(folder, expected)
    return inner[0]


def wrong_layout(folder: Path, expected: str) -> FacesiftError:
    names = sorted(entry.name + "/" * entry.is_dir() for entry in folder.iterdir())
    found = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
    return FacesiftError(
        f"Expected {expected} in {folder}, but found {found or 'nothing'}; "
        "give the folder that the download was unpacked into."
    )


def files_under(
    folder: Path | None, extensions: frozenset[str] | None = VIDEO_EXTENSIONS
) -> Iterator[Path]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True) if folder else []:
        looped = os.path.realpath(parent) in seen
        seen.add(os.path.realpath(parent))
        folders[:] = [] if looped else sorted(name for name in folders if name[0] != ".")
        for name in [] if looped else sorted(names):
            if name[0] != "." and (extensions is None or Path(name).suffix.lower() in extensions):
                yield Path(parent, name)
