"""The figure that chooses a checkpoint. It never sees the test split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from facesift.core.errors import FacesiftError
from facesift.core.records import Floats, Image, Indices
from facesift.inference.inputs import FACES
from facesift_train.data.augmentation import blended_with_itself
from facesift_train.data.crops.aggregation import video_scores
from facesift_train.data.crops.store import CropStore
from facesift_train.data.samples import FAKE, REAL, Split
from facesift_train.models.recipe import Recipe
from facesift_train.roc import Curve
from facesift_train.train.batches import suited


@dataclass(frozen=True)
class _Part:
    store: CropStore
    rows: Indices
    blended: bool = False  # self-blends of real faces, for a dataset with no fakes


class Validation:
    def __init__(self, stores: Sequence[CropStore], recipe: Recipe) -> None:
        self._datasets: list[list[_Part]] = []
        one_sided: list[_Part] = []
        blends = recipe.model.takes == FACES and {"self-blend", "forge"} & set(recipe.augment)
        for store in suited(stores, recipe):
            part = _Part(store, _some_frames(store, recipe.validation_frames))
            if _labels([part]) == {REAL, FAKE}:
                self._datasets.append([part])
            elif len(part.rows):
                one_sided.append(part)
        if _labels(one_sided) == {REAL, FAKE}:
            self._datasets.append(one_sided)
        elif _labels(one_sided) == {REAL} and blends:
            self._datasets.append(one_sided + [replace(part, blended=True) for part in one_sided])
        if not self._datasets:
            raise FacesiftError(
                "No dataset has both real and fake faces in its val split, so no checkpoint can "
                "be chosen; add videos, or keep the last weights with --set validate_every=0."
            )
        self._items = [(p, int(row)) for parts in self._datasets for p in parts for row in p.rows]

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, place: int) -> Image:
        part, row = self._items[place]
        image = part.store.model_input(row)
        if part.blended:
            points = part.store.crops["points"][row]
            return blended_with_itself(image, points, np.random.default_rng(row))
        return image

    def judge(self, scores: Floats) -> tuple[float, float]:
        """The mean video AUC of the datasets and, to break ties, their mean log loss."""
        aucs, losses, start = [], [], 0
        for parts in self._datasets:
            means, fake = [], []
            for part in parts:
                own, start = scores[start : start + len(part.rows)], start + len(part.rows)
                videos, mean = video_scores(part.store, part.rows, own)
                means.append(mean)
                fake.append((part.store.videos["label"][videos] == FAKE) | part.blended)
            score, is_fake = np.concatenate(means), np.concatenate(fake)
            aucs.append(Curve(score, is_fake).measure().auc)
            losses.append(-np.log(np.where(is_fake, score, 1 - score) + 1e-7).mean())
        return float(np.mean(aucs)), float(np.mean(losses))


def _labels(parts: list[_Part]) -> set[int]:
    return {label for part in parts for label in part.store.of_crops("label")[part.rows].tolist()}


def _some_frames(store: CropStore, count: int) -> Indices:
    """Every face of up to `count` frames, spread over each validation video."""
    rows = store.in_split(Split.VAL)
    chosen = [np.empty(0, np.intp)]
    for own in np.split(rows, np.flatnonzero(np.diff(store.crops["video"][rows])) + 1):
        frames = np.unique(store.crops["frame"][own])
        kept = frames[np.linspace(0, len(frames) - 1, min(count, len(frames))).astype(int)]
        chosen.append(own[np.isin(store.crops["frame"][own], kept)])
    return np.concatenate(chosen)
