"""One video's faces, gathered into batches that may be scored while the caller decodes on."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np
from numpy.typing import NDArray

from facesift.patience import DELAYS
from facesift.records import Floats

Crops = NDArray[np.uint8]  # RGB, [N, 384, 384, 3]

BATCHES_IN_FLIGHT = 4


def in_batches(crops: Crops, size: int) -> list[Crops]:
    return np.split(crops, range(size, len(crops), size))


class BatchingStream:
    def __init__(self, start_scoring: Callable[[Crops], Future[Floats]], batch: int) -> None:
        self._start_scoring, self._batch = start_scoring, batch
        self._gathered: list[Crops] = []
        self._in_flight: deque[Future[Floats]] = deque()
        self._scores: list[float] = []

    def add(self, crops: Crops) -> None:
        for crop in crops:
            self._gathered.append(crop)
            if len(self._gathered) == self._batch:
                self._send()

    def finish(self) -> Floats:
        """The scores of all that was added, in order."""
        if self._gathered:
            self._send()
        while self._in_flight:
            self._receive()
        return np.array(self._scores, np.float32)

    def close(self) -> None:
        """Give up whatever is still to be scored."""
        for request in self._in_flight:
            request.cancel()

    def _send(self) -> None:
        if len(self._in_flight) == BATCHES_IN_FLIGHT:
            self._receive()
        self._in_flight.append(self._start_scoring(np.stack(self._gathered)))
        self._gathered = []

    def _receive(self) -> None:
        with DELAYS.waiting():
            self._scores += self._in_flight.popleft().result().tolist()
