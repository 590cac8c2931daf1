"""Accuracy, AUC, EER and detection at 1% false alarms, with intervals."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facesift.core.records import Floats

FALSE_ALARMS = 0.01
RESAMPLES = 1000


class Metrics(NamedTuple):
    acc: float  # at a threshold of 0.5
    auc: float
    eer: float
    tpr_at_1pct_fpr: float


@dataclass(frozen=True)
class Estimate:
    value: float
    interval_95: tuple[float, float] | None  # None if there are too few source videos to resample


class Ranking:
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
    """Whole groups are resampled: the frames and fakes of one source video are not independent."""
    ranking, rng = Ranking(scores, is_fake), np.random.default_rng(0)
    values = ranking.measure()._asdict()
    names, members = np.unique(groups, return_inverse=True)
    if min(len(np.unique(members[side])) for side in (is_fake, ~is_fake)) < 2:
        return {name: Estimate(value, None) for name, value in values.items()}
    draws: list[Metrics] = []
    while len(draws) < RESAMPLES:
        counts = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
        weights = counts[members].astype(float)
        if weights[is_fake].any() and weights[~is_fake].any():
            draws.append(ranking.measure(weights))
    bounds = np.percentile(draws, [2.5, 97.5], axis=0).T.tolist()
    return {
        name: Estimate(value, (low, high))
        for (name, value), (low, high) in zip(values.items(), bounds, strict=True)
    }
