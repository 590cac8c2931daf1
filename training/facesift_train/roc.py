"""Accuracy, AUC, EER and detection at 1% false alarms, with bootstrap intervals."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facesift.core.records import Floats
from facesift.evaluation.statistics import Estimate

FALSE_ALARMS = 0.01
RESAMPLES = 1000


class Metrics(NamedTuple):
    acc: float  # at a threshold of 0.5
    auc: float
    eer: float
    tpr_at_1pct_fpr: float


class Curve:
    """Sorted once, so that each resample costs one pass. It needs both classes."""

    def __init__(self, scores: Floats, is_fake: NDArray[np.bool_]) -> None:
        self._order = np.argsort(-scores, kind="stable")
        scores, self._is_fake = scores[self._order], is_fake[self._order]
        self._correct = (scores >= 0.5) == self._is_fake
        self._thresholds = np.flatnonzero(np.diff(scores, append=-np.inf))  # each tie's last

    def curve(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """False-alarm and detection rates, from (0, 0) to (1, 1)."""
        weights = self._sorted(weights)
        false, true = (
            np.append(0, np.cumsum(weights * members)[self._thresholds])
            for members in (~self._is_fake, self._is_fake)
        )
        return false / false[-1], true / true[-1]

    def measure(self, weights: Floats | None = None) -> Metrics:
        false, true = self.curve(weights)
        return Metrics(
            acc=float(np.average(self._correct, weights=self._sorted(weights))),
            auc=float(np.trapezoid(true, false)),
            eer=float(np.interp(1, false + true, false)),
            tpr_at_1pct_fpr=float(true[false <= FALSE_ALARMS].max()),
        )

    def _sorted(self, weights: Floats | None) -> Floats:
        return np.ones(len(self._order)) if weights is None else weights[self._order]


def estimate(
    scores: Floats, is_fake: NDArray[np.bool_], groups: NDArray[Any]
) -> dict[str, Estimate]:
    """There is no interval if a class has too few source videos to resample."""
    values = Curve(scores, is_fake).measure()._asdict()
    if min(len(np.unique(groups[side])) for side in (is_fake, ~is_fake)) < 2:
        return {name: Estimate(value, None) for name, value in values.items()}
    draws = list(islice(resampled(scores, is_fake, groups, np.random.default_rng(0)), RESAMPLES))
    bounds = dict(zip(values, np.percentile(draws, [2.5, 97.5], axis=0).T.tolist(), strict=True))
    return {name: Estimate(value, tuple(bounds[name])) for name, value in values.items()}


def resampled(
    scores: Floats, is_fake: NDArray[np.bool_], groups: NDArray[Any], rng: np.random.Generator
) -> Iterator[Metrics]:
    """Whole groups are drawn: the frames and fakes of one source video are not independent."""
    curve, (names, members) = Curve(scores, is_fake), np.unique(groups, return_inverse=True)
    while True:
        counts = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
        weights = counts[members].astype(float)
        if weights[is_fake].any() and weights[~is_fake].any():
            yield curve.measure(weights)
