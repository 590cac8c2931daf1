"""The user's own videos or stills, in real/ and fake/ or named by a labels file."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from facesift.errors import FacesiftError
from facesift.sources.folders import VIDEO_EXTENSIONS
from facesift.sources.uris import uri_to_path
from facesift_train.datasets.labels import SPLIT_NAMES, read_labels
from facesift_train.datasets.samples import (
    FAKE,
    REAL,
    STILL_EXTENSIONS,
    Dataset,
    Kind,
    Sample,
    Split,
    child,
    files_under,
    key_of,
    wrong_layout,
)
from facesift_train.datasets.splits import DEFAULT_HOLDOUT, carve

_CLASSES = {"real": REAL, "fake": FAKE}
# Stills in this many folders or more are frames, a folder for each video; in fewer, categories.
_MANY_FOLDERS = 10


def read_folders(
    folder: Path, labels: Path | None = None, holdout: float = DEFAULT_HOLDOUT
) -> Dataset:
    listed = _from_labels(folder, labels) if labels else list(_from_layout(folder))
    samples = [sample for sample in listed if sample.path.is_file()]
    if labels and not samples:
        example = f"; the first would be {listed[0].path}" if listed else ""
        raise FacesiftError(f"No file that {labels} names exists{example}. Check the folder.")
    if not samples:
        raise wrong_layout(folder, "real/ and fake/ with videos or stills (or else --labels FILE)")
    name = key_of(folder.resolve(), folder.resolve().parent)
    return Dataset(
        name=name,
        credit=f"a private dataset, {name}",
        terms="as its owner sets them",
        samples=carve(carve(samples, Split.TEST, holdout), Split.VAL, holdout),
        expected=len(listed),
    )


def _from_labels(root: Path, labels: Path) -> list[Sample]:
    samples: dict[str, Sample] = {}
    for row in read_labels(labels):
        path = root / uri_to_path(row.path)
        if not path.exists():
            path = root / row.path.replace("\\", "/")
        sample = _sample(path, root, row.label, row.split or Split.TRAIN, row.method, row.group)
        if samples.setdefault(sample.key, sample).label != row.label:
            raise FacesiftError(f"{labels} calls {sample.key} both real and fake; keep one.")
    return _grouped(list(samples.values()))


def _from_layout(root: Path) -> Iterator[Sample]:
    places = [(split, place) for name, split in SPLIT_NAMES.items() if (place := child(root, name))]
    for split, place in [(Split.TRAIN, root), *places]:
        samples = []
        for name, label in _CLASSES.items():
            top = child(place, name)
            for path in files_under(top, VIDEO_EXTENSIONS | STILL_EXTENSIONS):
                below = Path(key_of(path, top or place)).parts[:-1]
                samples.append(_sample(path, root, label, split, "".join(below[:1]), ""))
        methods = {sample.method for sample in samples if sample.label == FAKE}
        for sample in _grouped(samples):
            # In split folders, names start again: test/real/0.png is not train/real/0.png.
            group = f"{split}/{sample.group}" if place != root else sample.group
            yield replace(
                sample, group=group, method=sample.method * (len(methods) < _MANY_FOLDERS)
            )


def _sample(path: Path, root: Path, label: int, split: Split, method: str, group: str) -> Sample:
    return Sample(
        key=key_of(path, root),
        path=path,
        label=label,
        split=split,
        group=group,
        method=method if label == FAKE else "",
        kind=Kind.STILL if path.suffix.lower() in STILL_EXTENSIONS else Kind.VIDEO,
    )


def _grouped(samples: list[Sample]) -> list[Sample]:
    """Where no group is given, a fake belongs with the real whose name begins its own."""
    still_folders = {sample.path.parent for sample in samples if sample.kind is Kind.STILL}

    def name(sample: Sample) -> str:
        is_frame = sample.kind is Kind.STILL and len(still_folders) >= _MANY_FOLDERS
        return (Path(sample.key).parent.name if is_frame else Path(sample.key).stem).lower()

    sources = {name(real): real.group or name(real) for real in samples if real.label == REAL}

    def source(own: str) -> str:
        ends = [len(own), *reversed([mark.start() for mark in re.finditer(r"[\W_]", own)])]
        return next((sources[own[:end]] for end in ends if own[:end] in sources), own)

    return [replace(sample, group=sample.group or source(name(sample))) for sample in samples]
