"""Thresholds, rates and AUCs, with what a finite sample lets one say of them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from facesift.core.records import Floats, Indices

CONFIDENCE = 0.95
# With fewer independent videos of a class, an AUC's interval is far too narrow.
FEWEST_FOR_AN_INTERVAL = 10


@dataclass(frozen=True)
class Estimate:
    value: float
    interval_95: tuple[float, float] | None

    def __format__(self, form: str) -> str:
        low, high = (format(end, form).strip() for end in self.interval_95 or (0, 0))
        return format(self.value, form) + f" (95% interval {low} to {high})" * bool(
            self.interval_95
        )


def reals_needed(fpr: float) -> int:
    """So many that all would lie below the `fpr` quantile less than one time in twenty."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-fpr))


def threshold_for(reals: Floats, fpr: float, unjudged: ArrayLike = ()) -> float:
    """The lowest of these scores that at most `fpr` of their population exceeds, with confidence.

    It holds for any distribution, ties included. There must be `reals_needed(fpr)` of them.
    The `unjudged` are taken at their worst: as real if they are above it, and as nothing if not.
    """
    chances = stats.binom.cdf(np.arange(len(reals)), len(reals), fpr)
    above = max(0, int((chances <= 1 - CONFIDENCE).sum()) - 1)
    return float(np.sort(np.append(reals, unjudged))[-1 - above])


def upper_bound(hits: int, count: int) -> float:
    """One-sided Clopper-Pearson."""
    return float(stats.binomtest(hits, count, alternative="less").proportion_ci(CONFIDENCE).high)


def rate(hits: NDArray[np.bool_], groups: Indices) -> Estimate:
    """Clopper-Pearson, on as many trials as there would be if each group's videos all agreed."""
    sizes = np.unique(groups, return_counts=True)[1]
    share, trials = float(hits.mean()), sizes.sum() ** 2 / (sizes**2).sum()
    found, missed, tail = share * trials, (1 - share) * trials, (1 - CONFIDENCE) / 2
    low = stats.beta.ppf(tail, found, missed + 1) if found else 0
    high = stats.beta.isf(tail, found + 1, missed) if missed else 1
    return Estimate(share, (float(low), float(high)))


def compare_aucs(
    first: Floats, second: Floats, is_fake: NDArray[np.bool_], groups: Indices
) -> tuple[Estimate, Estimate, Estimate]:
    """Each AUC, and the second less the first: DeLong's paired intervals, summed by group."""
    one, other = _placements(first, is_fake), _placements(second, is_fake)
    return (
        _mean_placement(one, is_fake, groups, lowest=0),
        _mean_placement(other, is_fake, groups, lowest=0),
        _mean_placement(other - one, is_fake, groups, lowest=-1),
    )


def percentiles(values: Floats) -> Floats:
    """From 0 to 100; ties share the middle of their ranks."""
    places: Floats = 100 * (stats.rankdata(values) - 0.5) / len(values)
    return places


def _placements(scores: Floats, is_fake: NDArray[np.bool_]) -> Floats:
    """For each video, the share of the other class that it is rightly ordered against."""
    below = stats.rankdata(scores)
    for side in (is_fake, ~is_fake):
        below[side] -= stats.rankdata(scores[side])
    shares: Floats = np.where(is_fake, below / (~is_fake).sum(), 1 - below / is_fake.sum())
    return shares


def _mean_placement(
    placements: Floats, is_fake: NDArray[np.bool_], groups: Indices, *, lowest: float
) -> Estimate:
    value = float(placements[is_fake].mean())
    counts = [len(np.unique(groups[side])) for side in (is_fake, ~is_fake)]
    if min(counts) < FEWEST_FOR_AN_INTERVAL:
        return Estimate(value, None)
    influence = placements - value
    for side, count in zip((is_fake, ~is_fake), counts, strict=True):
        influence[side] *= math.sqrt(count / (count - 1)) / side.sum()
    error = float(np.linalg.norm(np.bincount(groups, influence)))
    if error < 1e-12:  # as when every video is ordered rightly: the sample shows no variation
        return Estimate(value, None)
    reach = float(stats.t.isf((1 - CONFIDENCE) / 2, min(counts) - 1)) * error
    return Estimate(value, (max(lowest, value - reach), min(1, value + reach)))
