"""Whether there are labels enough to learn from, and whether learning helps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from facesift.core.records import Floats, Indices
from facesift.evaluation.learning.fitting import Examples, Prior, score_with
from facesift.evaluation.learning.stored_faces import StoredFaces
from facesift.evaluation.statistics import CONFIDENCE, Estimate, compare_aucs, percentiles

FEWEST_GROUPS = 4  # of each class
_CHANCE = 0.5
_LIKELY = 2 / 3
_DEVIATIONS = float(ndtri((1 + CONFIDENCE) / 2))  # from a figure to an end of its interval


@dataclass(frozen=True, kw_only=True)
class Counts:
    reals: int
    fakes: int
    groups: int
    # Still to be labelled, each in a group that has none of its class yet.
    more_reals: int
    more_fakes: int

    @classmethod
    def of(cls, is_fake: NDArray[np.bool_], groups: Indices) -> "Counts":
        more_reals, more_fakes = (
            max(0, FEWEST_GROUPS - len(np.unique(groups[side]))) for side in (~is_fake, is_fake)
        )
        return cls(
            reals=int((~is_fake).sum()),
            fakes=int(is_fake.sum()),
            groups=len(np.unique(groups)),
            more_reals=more_reals,
            more_fakes=more_fakes,
        )

    @property
    def are_enough(self) -> bool:
        return not (self.more_reals or self.more_fakes)

    @property
    def shortfall(self) -> str:
        """One sentence for people, or nothing."""
        more = {"real": self.more_reals, "fake": self.more_fakes}
        wanted = " and ".join(f"{count} more {name}" for name, count in more.items() if count)
        return wanted and (
            f"Learning takes {FEWEST_GROUPS} real and {FEWEST_GROUPS} fake "
            f"videos, where a group counts once, and the labels give {self.reals:,} real and "
            f"{self.fakes:,} fake in {self.groups:,} groups; label {wanted}."
        )


@dataclass(frozen=True)
class Measurement:
    """AUCs on the labelled videos."""

    before: Estimate
    after: Estimate
    gain: Estimate

    @property
    def is_shown(self) -> bool:
        """Beyond doubt. A model that ranks backwards is not helped by being brought to chance."""
        return _lowest(self.gain) > 0 and _lowest(self.after) > _CHANCE

    @property
    def chance_of_gain(self) -> float:
        """Over the old model, or over chance if the old model does worse than that."""
        gain = min(self.gain.value, self.after.value - _CHANCE)
        reach = self.gain.value - _lowest(self.gain)
        return float(ndtr(_DEVIATIONS * gain / reach) if reach else gain > 0)

    @property
    def share_kept(self) -> float:
        """Of the correction: none unless a gain is likely, and less the less sure that is."""
        return 2 * self.chance_of_gain - 1 if self.chance_of_gain >= _LIKELY else 0

    @property
    def conclusion(self) -> str:
        """A sentence or two for people."""
        if not self.share_kept:
            return "These labels do not make a gain likely, over both the old model and chance."
        if self.is_shown:
            return "The gain is shown: these labels put it above zero with 95% confidence."
        return (
            f"The gain is likely, but not shown: it could be luck. So the new model takes "
            f"{self.share_kept:.0%} of what the labels suggest. More labels would settle it."
        )


def measure(
    videos: Sequence[StoredFaces], is_fake: NDArray[np.bool_], groups: Indices, prior: Prior
) -> Measurement:
    """The counts must be enough."""
    before = np.array([score_with(prior.head, video) for video in videos])
    after = Examples(videos, is_fake, groups, prior).held_out_scores()
    auc_before, auc_after, gain = compare_aucs(before, after, is_fake, groups)
    if not gain.interval_95:
        reach = _reach_of_luck(before, after, is_fake, groups)
        gain = Estimate(gain.value, (max(-1, gain.value - reach), min(1, gain.value + reach)))
    return Measurement(auc_before, auc_after, gain)


def _reach_of_luck(
    before: Floats, after: Floats, is_fake: NDArray[np.bool_], groups: Indices
) -> float:
    """How far shuffled labels would move the gain. A few videos cannot show their own variance."""
    moves = (percentiles(after) - percentiles(before)) / 100
    scarcity = sum(1 / len(np.unique(groups[side])) for side in (is_fake, ~is_fake))
    return float(_DEVIATIONS * np.sqrt(moves.var(ddof=1) * scarcity))


def _lowest(estimate: Estimate) -> float:
    return estimate.interval_95[0] if estimate.interval_95 else estimate.value
