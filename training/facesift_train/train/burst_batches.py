"""Batches for a motion model, each a function of the seed, the step and the worker alone."""

from functools import lru_cache

import numpy as np
import torch

from facesift.core.records import Floats
from facesift_train.data.crops.store import CropStore
from facesift_train.data.samples import FAKE, REAL
from facesift_train.data.synthesis.canvas import Rng
from facesift_train.data.synthesis.stock import Stock
from facesift_train.models.recipe import Recipe
from facesift_train.train.batches import Batch, TrainingCrops

_REMEMBERED = 10_000  # bursts' maps or twins: at most 0.7 GB
# The maps are logarithms, so this scales all of a burst's together, and each one a little.
_GAIN_OF_ALL, _GAIN_OF_EACH = 0.25, 0.05


class BurstBatches(torch.utils.data.Dataset[Batch]):
    def __init__(
        self,
        crops: TrainingCrops,
        recipe: Recipe,
        *,
        twins: Stock | None = None,
        rank: int = 0,
        workers: int = 1,
    ) -> None:
        self._crops, self._recipe, self._twins = crops, recipe, twins
        self._rank, self._size = rank, recipe.batch_size // workers

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._recipe.seed, step, self._rank])
        pairs = [self._pair(rng) for _ in range(self._size // 2 + 1)]
        chosen = slice((step + self._rank) % 2 * (self._size % 2), None)  # an odd place alternates
        maps, masks = (
            np.concatenate(each, dtype=np.float32)[chosen][: self._size]
            for each in zip(*pairs, strict=True)
        )
        labels = ([REAL, FAKE] * len(pairs))[chosen][: self._size]
        if "flip" in self._recipe.augment and rng.random() < 0.5:
            maps, masks = maps[..., ::-1].copy(), masks[..., ::-1].copy()
        if "camera" in self._recipe.augment:
            maps += rng.normal(0, _GAIN_OF_ALL, (len(maps), 1, 1, 1))
            maps += rng.normal(0, _GAIN_OF_EACH, (*maps.shape[:2], 1, 1))
        return torch.from_numpy(maps), torch.tensor(labels), torch.from_numpy(masks)

    def _pair(self, rng: Rng) -> tuple[Floats, Floats]:
        """The maps of a real burst and a fake one, and their masks if those are known."""
        if self._twins:
            twins = _twins(self._twins, int(rng.integers(len(self._twins))))
            return twins["maps"], np.stack([0 * twins["mask"], twins["mask"]])
        fake = self._crops.draw(FAKE, rng)
        real = (
            self._crops.original(*fake, rng) if self._recipe.paired else self._crops.draw(REAL, rng)
        )
        return np.stack([_maps(*real), _maps(*fake)]), np.empty((2, 0))


_twins = lru_cache(_REMEMBERED)(Stock.piece)
_maps = lru_cache(_REMEMBERED)(CropStore.model_input)
