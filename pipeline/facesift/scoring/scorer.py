"""What every way of running a model provides."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from facesift.errors import FacesiftError
from facesift.records import Floats

Crops = NDArray[np.uint8]  # RGB, [N, 384, 384, 3], N at least 1


class Scorer(Protocol):
    def score(self, crops: Crops) -> Floats:
        """[N]; higher means more likely forged."""

    def heatmaps(self, crops: Crops) -> Floats | None:
        """[N, H, W] over the crop, or None if the model has none."""


def checked_scores(output: Floats, count: int, model: str) -> Floats:
    if output.shape != (count, 1) or not np.isfinite(output).all():
        raise FacesiftError(
            f"The model {model!r} did not give one finite score for each face; export it again."
        )
    return output[:, 0]
