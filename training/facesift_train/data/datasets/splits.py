"""Carving splits that a dataset lacks, and keeping each source video on one side."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from facesift_train.data.samples import Dataset, Sample, Split

DEFAULT_HOLDOUT = 0.1


def carve(
    samples: Sequence[Sample],
    split: Split,
    share: float = DEFAULT_HOLDOUT,
    unit: Callable[[Sample], str] = lambda sample: sample.group,
) -> list[Sample]:
    """Move about `share` of the training units to `split`, unless it already has samples."""
    if not share or any(sample.split is split for sample in samples):
        return list(samples)
    by_label: defaultdict[int, set[str]] = defaultdict(set)
    for sample in samples:
        if sample.split is Split.TRAIN:
            by_label[sample.label].add(unit(sample))

    def draw(name: str) -> float:
        # By name alone, so that a video stays on its side when the dataset grows.
        digest = hashlib.sha256(f"{split}/{name}".encode(errors="replace")).digest()
        return int.from_bytes(digest[:8]) / 2**64

    moved = {name for units in by_label.values() for name in units if draw(name) < share}
    for units in by_label.values():
        # However small the dataset, each side needs each class, and training needs it most.
        if not units & moved:
            moved.add(min(units, key=draw))
        if units <= moved:
            moved.remove(max(units, key=draw))
    return [
        replace(sample, split=split)
        if sample.split is Split.TRAIN and unit(sample) in moved
        else sample
        for sample in samples
    ]


def without_leaks(dataset: Dataset) -> Dataset:
    """A source video that is in several splits stays in the last of train, val and test."""
    order = list(Split)
    home: defaultdict[str, int] = defaultdict(int)
    for sample in dataset.samples:
        home[sample.group] = max(home[sample.group], order.index(sample.split))
    kept = [sample for sample in dataset.samples if sample.split is order[home[sample.group]]]
    leaks = {"share a source video with a held-out one": len(dataset.samples) - len(kept)}
    return replace(dataset, samples=kept, left_out=dataset.left_out | leaks)
