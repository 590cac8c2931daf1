"""WildDeepfake: archives of face sequences, one archive for each source video."""

from pathlib import Path

from facesift_train.data.datasets.downloads import child, files_under, key_of, locate
from facesift_train.data.datasets.splits import carve
from facesift_train.data.samples import FAKE, NON_COMMERCIAL, REAL, Dataset, Kind, Sample, Split

_FOLDERS = {
    "real_train": (REAL, Split.TRAIN),
    "real_test": (REAL, Split.TEST),
    "fake_train": (FAKE, Split.TRAIN),
    "fake_test": (FAKE, Split.TEST),
}
_SEQUENCES = 7314


def read_wdf(folder: Path) -> Dataset:
    root = locate(folder, *_FOLDERS, expected=", ".join(f"{name}/" for name in _FOLDERS))
    samples = [
        Sample(
            key=key_of(path, root),
            path=path,
            label=label,
            split=split,
            group=f"{name}/{path.name.split('.')[0]}",  # numbers repeat across the folders
            kind=Kind.ARCHIVE,
        )
        for name, (label, split) in _FOLDERS.items()
        for path in files_under(child(root, name), frozenset({".gz", ".tar", ".tgz"}))
    ]
    return Dataset(
        name="wdf",
        credits=["WildDeepfake, Zi et al. (2020)"],
        terms=NON_COMMERCIAL,
        samples=carve(samples, Split.VAL),
        expected=_SEQUENCES,
    )
