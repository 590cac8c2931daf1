"""The Deepfake Detection Challenge, and its preview set."""

import json
from collections.abc import Iterator
from pathlib import Path

from facesift.core.errors import FacesiftError
from facesift.evaluation.labels import read_labels
from facesift_train.data.datasets.downloads import key_of, wrong_layout
from facesift_train.data.datasets.splits import carve
from facesift_train.data.samples import FAKE, NON_COMMERCIAL, REAL, Dataset, Sample, Split


def read_dfdc(folder: Path) -> Dataset:
    listed = [sample for file in _find(folder, "metadata.json") for sample in _part(file, folder)]
    listed += [sample for file in _find(folder, "labels.csv") for sample in _test(file, folder)]
    samples = [sample for sample in listed if sample.path.exists()]
    if not samples:
        return _read_preview(folder)
    return Dataset(
        name="dfdc",
        credits=["Deepfake Detection Challenge dataset, Dolhansky et al. (2020)"],
        terms=NON_COMMERCIAL,
        samples=carve(carve(samples, Split.TEST), Split.VAL),
        expected=len(listed),
    )


def _read_preview(folder: Path) -> Dataset:
    # A folder of prepared crops has a dataset.json too.
    lists = [
        file for file in _find(folder, "dataset.json") if file.with_name("original_videos").exists()
    ]
    listed = _preview_videos(lists[0]) if lists else []
    samples = [sample for sample in listed if sample.path.exists()]
    if not samples:
        raise wrong_layout(
            folder,
            "dfdc_train_part_N/ with metadata.json, videos with labels.csv, or the preview's "
            "original_videos/ with dataset.json",
        )
    return Dataset(
        name="dfdc-preview",
        credits=["Deepfake Detection Challenge preview dataset, Dolhansky et al. (2019)"],
        terms=NON_COMMERCIAL,
        samples=carve(samples, Split.VAL, unit=lambda sample: sample.group.split("_")[0]),
        expected=len(listed),
    )


def _preview_videos(listing: Path) -> list[Sample]:
    try:
        return [
            Sample(
                key=key,
                path=listing.parent / key,
                label={"real": REAL, "fake": FAKE}[entry["label"]],
                split=Split(entry["set"]),
                # 22_11_A_001 is the clip 11_A_001, of the actor 11, with the face of 22.
                group="_".join(Path(key).stem.split("_")[-3:]),
                method=key.split("/")[0] if entry["label"] == "fake" else "",
            )
            for key, entry in json.loads(listing.read_bytes()).items()
        ]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise FacesiftError(
            f"Expected {listing} to give each video a label and a set ({error!r}); "
            "download it again."
        ) from error


def _find(folder: Path, name: str) -> list[Path]:
    return sorted(path for depth in range(3) for path in folder.glob("*/" * depth + name))


def _part(metadata: Path, root: Path) -> list[Sample]:
    if metadata.with_name("labels.csv").exists():
        return []  # the test set's, in another form
    try:
        return [
            Sample(
                key=key_of(metadata.parent / name, root),
                path=metadata.parent / name,
                label={"REAL": REAL, "FAKE": FAKE}[entry["label"].upper()],
                split=Split.TRAIN,
                group=entry.get("original") or name,
            )
            for name, entry in json.loads(metadata.read_bytes()).items()
        ]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise FacesiftError(
            f"Expected {metadata} to give each video a label of REAL or FAKE ({error!r}); "
            "download it again."
        ) from error


def _test(labels: Path, root: Path) -> Iterator[Sample]:
    seen: dict[str, int] = {}
    for row in read_labels(labels):
        path = labels.parent / row.path
        key = key_of(path, root)
        if row.label is None or seen.get(key, row.label) != row.label:
            raise FacesiftError(
                f"Line {row.line} of {labels} leaves {row.path} without one label; "
                "download it again."
            )
        if key not in seen:
            seen[key] = row.label
            yield Sample(key=key, path=path, label=row.label, split=Split.TEST, group=key)
