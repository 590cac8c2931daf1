"""The user's own videos or stills, in real/ and fake/ or named by a labels file."""

from pathlib import Path

from facesift.errors import FacesiftError
from facesift.sources.folders import VIDEO_EXTENSIONS
from facesift.storage.uris import uri_to_path
from facesift_train.datasets.grouping import with_groups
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


def read_folders(
    folder: Path, labels: Path | None = None, holdout: float = DEFAULT_HOLDOUT
) -> Dataset:
    listed = _from_labels(folder, labels) if labels else _from_layout(folder)
    samples = [sample for sample in listed if sample.path.is_file()]
    if labels and not samples:
        example = f"; the first would be {listed[0].path}" if listed else ""
        raise FacesiftError(f"No file that {labels} names exists{example}. Check the folder.")
    if not samples:
        raise wrong_layout(folder, "real/ and fake/ with videos or stills (or else --labels FILE)")
    others = 0 if labels else sum(1 for _ in files_under(folder, None)) - len(samples)
    name = key_of(folder.resolve(), folder.resolve().parent)
    return Dataset(
        name=name,
        credit=f"a private dataset, {name}",
        terms="as its owner sets them",
        samples=carve(carve(samples, Split.TEST, holdout), Split.VAL, holdout),
        expected=len(listed) + others,
        left_out={"are not videos or stills under real/ or fake/": others},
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
    return with_groups(list(samples.values()))


def _from_layout(root: Path) -> list[Sample]:
    places = [(split, place) for name, split in SPLIT_NAMES.items() if (place := child(root, name))]
    samples = []
    for split, place in [(Split.TRAIN, root), *places]:
        for name, label in _CLASSES.items():
            top = child(place, name)
            for path in files_under(top, VIDEO_EXTENSIONS | STILL_EXTENSIONS):
                below = Path(key_of(path, top or place)).parts[:-1]
                samples.append(_sample(path, root, label, split, "".join(below[:1]), ""))
    return with_groups(samples, methods_are_folders=True)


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
