"""A model's scores on real faces that it has never seen, to set a new score against."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from facesift.core.records import Floats
from facesift_train.data.crops.aggregation import video_scores
from facesift_train.data.crops.store import CropStore
from facesift_train.data.samples import REAL, Split
from facesift_train.devices import best_device
from facesift_train.models.detector import FaceModel
from facesift_train.models.scoring import score_images, torch_scorer

_SHARES = (0.75, 0.9, 0.95, 0.99, 0.999)
_FEWEST_ABOVE = 5  # or the quantile would be luck
_MOST_CROPS = 5000  # of each dataset


def real_scores(model: FaceModel, stores: Sequence[CropStore]) -> dict[str, Any] | None:
    """A card's `real_scores`, from the test splits. Each video or still counts once."""
    score, names = torch_scorer(model, best_device()), []
    means: list[Floats] = [np.empty(0)]
    for store in stores:
        rows = store.in_split(Split.TEST)
        rows = rows[store.of_crops("label")[rows] == REAL][:_MOST_CROPS]
        if len(rows):
            scores = score_images(score, store.model_input, rows)
            means.append(video_scores(store, rows, scores)[1])
            names.append(store.about.name)
    model.cpu()
    known = np.concatenate(means)
    shares = [share for share in _SHARES if len(known) * (1 - share) >= _FEWEST_ABOVE]
    if not shares:
        return None
    return {
        "of": f"{len(known):,} real videos or stills in the test split of {', '.join(names)}",
        "quantiles": {str(share): round(float(np.quantile(known, share)), 4) for share in shares},
    }
