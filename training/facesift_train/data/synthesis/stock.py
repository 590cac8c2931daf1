"""Training material that is slow to make, so that a run makes each piece once and keeps it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facesift.storage.files import replacing, writing_to
from facesift_train.data.synthesis.canvas import Rng

Piece = dict[str, NDArray[Any]]


class Stock:
    def __init__(self, folder: Path, count: int) -> None:
        self._folder, self._count = folder, count

    def __len__(self) -> int:
        return self._count

    def piece(self, number: int) -> Piece:
        with np.load(self._path(range(self._count)[number])) as stored:
            return dict(stored)

    def fill(self, make: Callable[[int, Rng], Piece], seed: int, share: slice) -> Iterator[int]:
        """Makes what is missing of one worker's share, and yields each one's number."""
        with writing_to(self._folder):
            self._folder.mkdir(exist_ok=True)
        for number in range(self._count)[share]:
            if not self._path(number).exists():
                piece = make(number, np.random.default_rng([seed, number]))
                with replacing(self._path(number)) as file:
                    np.savez(file, allow_pickle=False, **piece)
                yield number

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:06}.npz"
