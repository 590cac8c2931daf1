"""For a forged face, the same moment of the real video that it was made from."""

from collections import defaultdict
from pathlib import PurePath

import numpy as np

from facesift.core.records import Indices
from facesift_train.data.crops.store import CropStore
from facesift_train.data.samples import REAL


class Pairs:
    def __init__(self, store: CropStore) -> None:
        self._store = store
        self._groups: defaultdict[str, list[Indices]] = defaultdict(list)
        rows = store.for_training(REAL)
        videos, starts = np.unique(store.crops["video"][rows], return_index=True)
        for video, own in zip(videos, np.split(rows, starts[1:]), strict=False):
            self._groups[store.videos["group"][video]].append(own)

    def any_for(self, fakes: Indices) -> bool:
        return not self._groups.keys().isdisjoint(self._store.of_crops("group")[fakes])

    def real_of(self, fake: int) -> int | None:
        """None if no real video shares the fake's group."""
        crops = self._store.crops
        candidates = self._groups.get(self._store.videos["group"][crops["video"][fake]])
        if not candidates:
            return None
        # A group of FF++ has two real videos, and 000_003 is the video 000 with the face of 003.
        name = self._name(fake)
        rows = max(candidates, key=lambda own: name.startswith(self._name(own[0])))
        return int(rows[np.abs(crops["frame"][rows] - crops["frame"][fake]).argmin()])

    def _name(self, row: int) -> str:
        return PurePath(self._store.videos["video"][self._store.crops["video"][row]]).stem
