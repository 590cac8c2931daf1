"""Telling from their names which of a user's files come from one source video."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import PurePath

from facesift_train.data.samples import FAKE, REAL, Kind, Sample, Split

# In this many folders or more, a folder stands for a video; in fewer, for a category.
_MANY_FOLDERS = 10


def with_groups(samples: list[Sample], *, methods_are_folders: bool = False) -> list[Sample]:
    """Where no group is given, a fake belongs with the real whose name begins its own."""
    by_folder = _named_by_folder(samples)

    def name(sample: Sample) -> str:
        path = PurePath(sample.key)
        return (path.parent.name if sample.key in by_folder else path.stem).casefold()

    sources: defaultdict[str, dict[Split, str]] = defaultdict(dict)
    for real in (sample for sample in samples if sample.label == REAL):
        for alias in (name(real), real.key.casefold(), PurePath(real.key).name.casefold()):
            sources[alias][real.split] = real.group.casefold() or name(real)

    def group(sample: Sample) -> str:
        own = sample.group.casefold() or name(sample)
        ends = [] if sample.group else [mark.start() for mark in re.finditer(r"[\W_]", own)]
        match = next((own[:end] for end in [len(own), *ends[::-1]] if own[:end] in sources), None)
        if match is None or (sample.group and sample.label == REAL):
            return own
        homes = sources[match]
        found = homes.get(sample.split) or next(iter(homes.values()))
        # Reals of one name in several splits are different: their numbering started again.
        return f"{sample.split}/{found}" if len(homes) > 1 and not sample.group else found

    return [
        replace(
            sample,
            group=group(sample),
            method="" if methods_are_folders and sample.key in by_folder else sample.method,
        )
        for sample in samples
    ]


def _named_by_folder(samples: list[Sample]) -> set[str]:
    """The keys of frames stored a folder to a video, and of videos such as anna/video.mp4."""
    keys: set[str] = set()
    for label in (REAL, FAKE):
        for kind in (Kind.STILL, Kind.VIDEO):
            paths = {
                sample.key: path
                for sample in samples
                if (sample.label, sample.kind) == (label, kind)
                and (path := PurePath(sample.key)).parent.name.lower() not in ("", "real", "fake")
            }
            folders = len({path.parent for path in paths.values()})
            stems = len({path.stem for path in paths.values()})
            if folders >= _MANY_FOLDERS and (kind is Kind.STILL or stems < folders):
                keys.update(paths)
    return keys
