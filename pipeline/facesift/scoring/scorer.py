"""What every way of running a model provides."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from facesift.bundle import Card
from facesift.config import CROP
from facesift.errors import FacesiftError
from facesift.records import Floats

Crops = NDArray[np.uint8]  # RGB, [N, 384, 384, 3]


class ScoreStream(Protocol):
    """One video's faces, which may be scored while the caller decodes on."""

    def add(self, crops: Crops) -> None: ...

    def finish(self) -> Floats:
        """The scores of all that was added, in order."""

    def close(self) -> None:
        """Give up whatever is still being scored."""


class Scorer(Protocol):
    def score(self, crops: Crops) -> Floats:
        """[N]; higher means more likely forged."""

    def heatmaps(self, crops: Crops) -> Floats | None:
        """[N, H, W] over the crop, or None if the model has none. N is at least 1."""

    def stream(self) -> ScoreStream: ...


class Model(Protocol):
    """One set of weights. It is light enough to send to a worker, which opens it."""

    @property
    def card(self) -> Card: ...

    def open(self) -> Scorer:
        """Runs one inference, so a model that opens is a model that works."""


def blank_crops(count: int) -> Crops:
    return np.zeros((count, CROP.size, CROP.size, 3), np.uint8)


def checked_scores(output: Floats, count: int, model: str) -> Floats:
    if output.shape != (count, 1) or not np.isfinite(output).all():
        raise FacesiftError(
            f"The model {model!r} did not give one finite score for each face; export it again."
        )
    return output[:, 0]


def checked_heatmaps(output: Floats, count: int, model: str) -> Floats:
    if output.ndim != 3 or len(output) != count or not output.size or not np.isfinite(output).all():
        raise FacesiftError(
            f"The model {model!r} did not give one finite heat map for each face; export it again."
        )
    return output
