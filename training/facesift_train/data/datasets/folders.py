"""The user's own videos or stills, in real/ and fake/ or named by a labels file."""

from dataclasses import replace
from pathlib import Path

from facesift.core.errors import FacesiftError
from facesift.evaluation.labels import Labelled, read_labels
from facesift.sources.selection import VIDEO_EXTENSIONS
from facesift.storage.store import version_of
from facesift.storage.uris import is_s3, split_s3_uri, uri_to_path
from facesift_train.data.datasets.downloads import child, files_under, key_of, wrong_layout
from facesift_train.data.datasets.grouping import with_groups
from facesift_train.data.datasets.splits import DEFAULT_HOLDOUT, carve
from facesift_train.data.samples import FAKE, REAL, STILL_EXTENSIONS, Dataset, Kind, Sample, Split

_CLASSES = {"real": REAL, "fake": FAKE}
_SPLITS = {split.value: split for split in Split} | {"valid": Split.VAL, "validation": Split.VAL}


def read_folders(
    folder: Path, labels: Path | None = None, holdout: float = DEFAULT_HOLDOUT
) -> Dataset:
    rows = read_labels(labels) if labels else []
    listed, changed = _from_labels(folder, labels, rows) if labels else (_from_layout(folder), ())
    samples = [each for each in listed if each.key not in changed and each.path.is_file()]
    if changed and not samples:
        raise FacesiftError(
            f"Every file that {labels} names has changed since it was labelled; label them again "
            "or, if they were only copied, remove the version column."
        )
    if labels and not samples:
        example = f"; the first would be {listed[0].path}" if listed else ""
        raise FacesiftError(f"No file that {labels} names exists{example}. Check the folder.")
    if not samples:
        raise wrong_layout(folder, "real/ and fake/ with videos or stills (or else --labels FILE)")
    others = 0 if labels else sum(1 for _ in files_under(folder, None)) - len(samples)
    blank = sum(row.label is None for row in rows)
    left_out = {"are not videos or stills under real/ or fake/": others, "have no label": blank}
    if changed:
        left_out["have changed since they were labelled, going by their version"] = len(changed)
    name = key_of(folder.resolve(), folder.resolve().parent)
    return Dataset(
        name=name,
        credits=[f"a private dataset, {name}"],
        terms="as its owner sets them",
        samples=carve(carve(samples, Split.TEST, holdout), Split.VAL, holdout),
        expected=len(listed) + others + blank,
        left_out=left_out,
    )


def _from_labels(root: Path, labels: Path, rows: list[Labelled]) -> tuple[list[Sample], set[str]]:
    """With the keys of those labelled only in another version, which still tie groups together."""
    samples: dict[str, Sample] = {}
    stale: dict[str, Sample] = {}
    for row in rows:
        if row.label is None:
            continue
        where = f"Line {row.line} of {labels}"
        split = _SPLITS.get(row.split.lower() or Split.TRAIN)
        if split is None:
            raise FacesiftError(f"{where} has the split {row.split!r}; use train, val or test.")
        sample = _sample(_locate(row.path, root), root, row.label, split, row.method, row.group)
        if _has_changed(row, sample.path):
            stale[sample.key] = sample
        elif replace(samples.setdefault(sample.key, sample), path=sample.path) != sample:
            raise FacesiftError(
                f"{where} disagrees with an earlier one about {sample.key}; keep one of them."
            )
    return with_groups(list((stale | samples).values())), stale.keys() - samples.keys()


def _has_changed(row: Labelled, path: Path) -> bool:
    if not row.version or not path.is_file():
        return False
    if is_s3(row.path):  # a copy has no ETag, so only its size can tell
        return not row.version.startswith(f"{path.stat().st_size}-")
    return row.version != version_of(path)


def _locate(name: str, root: Path) -> Path:
    if is_s3(name):  # a downloaded copy, under its key
        return root / split_s3_uri(name)[1].lstrip("/")
    path = root / uri_to_path(name)
    return path if path.exists() else root / name.replace("\\", "/")


def _from_layout(root: Path) -> list[Sample]:
    places = [(split, place) for name, split in _SPLITS.items() if (place := child(root, name))]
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
