"""Celeb-DF v2."""

from pathlib import Path

from facesift.core.errors import FacesiftError
from facesift_train.data.datasets.downloads import child, files_under, key_of, locate
from facesift_train.data.datasets.splits import carve
from facesift_train.data.samples import FAKE, NON_COMMERCIAL, REAL, Dataset, Sample, Split

_FOLDERS = {"Celeb-real": REAL, "YouTube-real": REAL, "Celeb-synthesis": FAKE}
_TEST_LIST = "List_of_testing_videos.txt"
# Celeb-DF++ has the same top folders and list, and these inside Celeb-synthesis.
_PLUS_PLUS_FOLDERS = {"faceswap", "facereenact", "talkingface"}
_VIDEOS = 590 + 300 + 5639


def read_celebdf(folder: Path, splits: Path | None = None) -> Dataset:
    root = locate(folder, *_FOLDERS, expected="Celeb-real/, YouTube-real/ and Celeb-synthesis/")
    test = _test_videos(splits or root)
    samples = [
        Sample(
            key=key_of(path, root),
            path=path,
            label=label,
            split=Split.TEST if (name.lower(), path.name) in test else Split.TRAIN,
            group=_source_video(path.stem),
        )
        for name, label in _FOLDERS.items()
        for path in files_under(child(root, name))
    ]
    for sample in samples:
        _refuse_plus_plus(sample.key, root)
    return Dataset(
        name="celebdf",
        credits=["Celeb-DF v2, Li et al. (2020)"],
        terms=NON_COMMERCIAL,
        samples=carve(samples, Split.VAL, unit=lambda sample: sample.group.split("_")[0]),
        expected=_VIDEOS,
    )


def _refuse_plus_plus(video: str, place: Path) -> None:
    """Its names follow other rules, so a test video's source would be trained on."""
    if _PLUS_PLUS_FOLDERS.intersection(video.lower().split("/")):
        raise FacesiftError(
            f"{place} is of Celeb-DF++ (it has {video}), and `celebdf` reads only Celeb-DF v2; "
            "prepare it as `folders`, with a --labels file that gives each split and group."
        )


def _source_video(stem: str) -> str:
    """id0_id1_0000 is the video id0_0000 with the face of id1."""
    parts = stem.split("_")
    return f"{parts[0]}_{parts[-1]}" if len(parts) > 1 else stem


def _test_videos(place: Path) -> set[tuple[str, str]]:
    path = place if place.is_file() else child(place, _TEST_LIST)
    if path is None:
        raise FacesiftError(
            f"Expected {_TEST_LIST} in {place}; it comes with the download, and --splits can "
            "name another place for it."
        )
    labels = {name.lower(): label for name, label in _FOLDERS.items()}
    videos = set()
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        if not (words := line.replace("\\", "/").split()):
            continue
        folder, name = words[-1].split("/")[0].lower(), words[-1].split("/")[-1]
        # In this list, unlike everywhere else, 1 is real.
        if len(words) != 2 or folder not in labels or words[0] != str(int(labels[folder] == REAL)):
            raise FacesiftError(
                f"Line {number} of {path} is {line!r}; expected 1 and a real video or 0 and a "
                "fake one, as in the official list."
            )
        _refuse_plus_plus(words[-1], path)
        videos.add((folder, name))
    return videos
