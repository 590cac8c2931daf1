"""Running a model over many stored pictures."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from facesift.core.records import Crops, Floats, Image, Indices
from facesift.executors.machine import usable_cpus
from facesift.inference.scorer import checked_scores
from facesift_train.models.detector import FaceModel

Score = Callable[[Crops], Floats]
_BATCH = 16


def torch_scorer(model: FaceModel, device: torch.device) -> Score:
    """In full precision, as the exported model runs."""
    model.to(device).eval()

    @torch.no_grad()
    def score(crops: Crops) -> Floats:
        scores, *_ = model.assess(torch.from_numpy(crops).to(device))
        return checked_scores(scores.cpu().numpy(), len(crops), type(model).__name__)

    return score


def score_images(score: Score, load: Callable[[int], Image], places: Indices) -> Floats:
    scores: list[Floats] = [np.empty(0, np.float32)]
    with ThreadPoolExecutor(usable_cpus()) as loaders:
        for start in range(0, len(places), _BATCH):
            images = list(loaders.map(load, places[start : start + _BATCH].tolist()))
            if len({image.shape for image in images}) == 1:
                scores.append(score(np.stack(images)))
            else:
                scores += [score(np.stack([image])) for image in images]
    return np.concatenate(scores)
