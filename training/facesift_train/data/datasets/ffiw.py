"""FFIW-10K, whose frames hold several faces, only some of them forged."""

from pathlib import Path

from facesift_train.data.datasets.downloads import child, files_under, key_of, wrong_layout
from facesift_train.data.samples import FAKE, NON_COMMERCIAL, REAL, Dataset, Sample, Split

_RELEASE, _TEST_RELEASE = "FFIW10K-v1-release", "FFIW10K-v1-release-test"
_CLASSES = {"source": REAL, "target": FAKE}
_VIDEOS = 2 * (8000 + 250 + 1738)


def read_ffiw(folder: Path) -> Dataset:
    """`folder` is either download, or the folder that holds them."""
    is_test = folder.name.lower() == _TEST_RELEASE.lower()
    main = None if is_test else child(folder, _RELEASE) or folder
    test = folder if is_test else child(folder, _TEST_RELEASE)
    places = [
        (split, label, main / name / split)
        for split in Split
        for name, label in _CLASSES.items()
        if main
    ]
    if test:
        places += [
            (Split.TEST, label, (child(test, "test") or test) / name)
            for name, label in _CLASSES.items()
        ]
    samples, unmasked = [], 0
    for split, label, place in places:
        for path in files_under(place):
            if path.stem.endswith("_mask"):
                continue
            # Only training may read masks: to choose a face by one when testing is to cheat.
            needs_mask = main and label == FAKE and split is Split.TRAIN
            mask = main / f"target_mask/train/{path.stem}_mask.mp4" if main and needs_mask else None
            if mask and not mask.exists():
                unmasked += 1
                continue
            key, group = key_of(path, folder), f"{split}/{path.stem}"
            samples.append(
                Sample(key=key, path=path, label=label, split=split, group=group, mask=mask)
            )
    if not samples:
        raise wrong_layout(folder, f"{_RELEASE}/ with source/, target/ and target_mask/")
    return Dataset(
        name="ffiw",
        credits=["FFIW-10K, Zhou et al. (2021)"],
        terms=NON_COMMERCIAL,
        samples=samples,
        expected=_VIDEOS,
        left_out={"are training fakes with no mask": unmasked},
    )
