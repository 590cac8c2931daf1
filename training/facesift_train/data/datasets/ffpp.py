"""FaceForensics++, and the Deepfake Detection (DFD) set that is downloaded into the same tree."""

import json
from collections.abc import Sequence
from pathlib import Path

from facesift.core.errors import FacesiftError
from facesift_train.data.datasets.downloads import child, files_under, key_of, locate
from facesift_train.data.samples import FAKE, NON_COMMERCIAL, REAL, Dataset, Sample, Split

COMPRESSIONS = ("raw", "c23", "c40")
STANDARD_METHODS = ("Deepfakes", "Face2Face", "FaceSwap", "NeuralTextures")
METHODS = (*STANDARD_METHODS, "FaceShifter")
_REALS, _FAKES = "original_sequences", "manipulated_sequences"
# The mirror on Kaggle has this folder and one for each method, with the videos directly in them.
_MIRROR_REALS, _MIRROR_COMPRESSION = "original", "c23"


def read_ffpp(
    folder: Path, splits: Path | None = None, compression: str = "c23", methods: Sequence[str] = ()
) -> Dataset:
    expected = f"{_REALS}/ and {_FAKES}/, or {_MIRROR_REALS}/ and Deepfakes/"
    root = locate(folder, _REALS, _FAKES, _MIRROR_REALS, expected=expected)
    compression = _choose(compression, COMPRESSIONS, "--compression")
    chosen = sorted({_choose(name, METHODS, "--method") for name in methods or STANDARD_METHODS})
    folders = {method: _videos_folder(root, method, compression) for method in ("", *chosen)}
    listed = []
    for split in Split:
        for a, b in _pairs(splits or root / "splits", split):
            fakes = [(name, method) for method in chosen for name in (f"{a}_{b}", f"{b}_{a}")]
            for name, method in [(a, ""), (b, ""), *fakes]:
                key = f"{folders[method]}/{name}.mp4"
                listed.append(
                    Sample(
                        key=key,
                        path=root / key,
                        label=FAKE if method else REAL,
                        split=split,
                        group=f"{a}_{b}",
                        method=method,
                    )
                )
    return Dataset(
        name=f"ffpp-{compression}",
        credits=[f"FaceForensics++ {compression} ({', '.join(chosen)}), Rössler et al. (2019)"],
        terms=NON_COMMERCIAL,
        samples=_required([sample for sample in listed if sample.path.exists()], root, compression),
        expected=len(listed),
    )


def read_dfd(folder: Path, compression: str = "c23") -> Dataset:
    """It has no official split, so all of it is for testing."""
    root = locate(folder, _REALS, _FAKES, expected=f"{_REALS}/ and {_FAKES}/")
    compression = _choose(compression, COMPRESSIONS, "--compression")
    samples = [
        Sample(
            key=key_of(path, root),
            path=path,
            label=label,
            split=Split.TEST,
            group=path.name.split("_")[0],  # the actor
        )
        for label, family in ((REAL, f"{_REALS}/actors"), (FAKE, f"{_FAKES}/DeepFakeDetection"))
        for path in files_under(root / family / compression)
    ]
    return Dataset(
        name=f"dfd-{compression}",
        credits=[f"Deepfake Detection dataset {compression}, Google and Jigsaw (2019)"],
        terms=NON_COMMERCIAL,
        samples=_required(samples, root, compression),
    )


def _videos_folder(root: Path, method: str, compression: str) -> str:
    """That of the real videos if there is no method."""
    if child(root, _REALS, _FAKES):
        family = f"{_FAKES}/{method}" if method else f"{_REALS}/youtube"
        return f"{family}/{compression}/videos"
    if compression != _MIRROR_COMPRESSION:
        raise FacesiftError(
            f"{root} is laid out as Kaggle's mirror, which has only {_MIRROR_COMPRESSION}; "
            f"{compression} needs the official download."
        )
    return method or _MIRROR_REALS


def _choose(given: str, known: Sequence[str], option: str) -> str:
    for name in known:
        if name.lower() == given.lower():
            return name
    raise FacesiftError(f"{option} must be one of {', '.join(known)}, not {given!r}.")


def _pairs(folder: Path, split: Split) -> list[tuple[str, str]]:
    path = folder / f"{split}.json"
    try:
        return [(a, b) for a, b in json.loads(path.read_bytes())]
    except (OSError, ValueError, TypeError) as error:
        raise FacesiftError(
            f"Cannot read the official split {path}. It is not in the download: save train.json, "
            "val.json and test.json from dataset/splits of github.com/ondyari/FaceForensics, "
            "and give their folder as --splits."
        ) from error


def _required(samples: list[Sample], root: Path, compression: str) -> list[Sample]:
    if not samples:
        found = ", ".join(sorted(key_of(path, root) for path in root.glob("*/*/*/videos")))
        raise FacesiftError(
            f"Expected this dataset's videos in {root}/*/*/{compression}/videos, but found "
            f"{found or 'no such folder'}; check --compression and the download."
        )
    return samples
