"""Whether there are labels enough to learn from, and whether learning helps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facesift.core.records import Indices
from facesift.evaluation.learning.fitting import Examples, score_with
from facesift.evaluation.learning.heads import Head
from facesift.evaluation.learning.stored_faces import StoredFaces
from facesift.evaluation.statistics import FEWEST_FOR_AN_INTERVAL, Estimate, compare_aucs

_CHANCE = 0.5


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
            max(0, FEWEST_FOR_AN_INTERVAL - len(np.unique(groups[side])))
            for side in (~is_fake, is_fake)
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
            f"Learning takes {FEWEST_FOR_AN_INTERVAL} real and {FEWEST_FOR_AN_INTERVAL} fake "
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
    def is_better(self) -> bool:
        """Beyond doubt. A model that ranks backwards is not helped by being brought to chance."""
        return _lowest(self.gain) > 0 and _lowest(self.after) > _CHANCE


def measure(
    videos: Sequence[StoredFaces], is_fake: NDArray[np.bool_], groups: Indices, old: Head
) -> Measurement:
    """The counts must be enough."""
    before = np.array([score_with(old, video) for video in videos])
    after = Examples(videos, is_fake, old).held_out_scores(groups)
    return Measurement(*compare_aucs(before, after, is_fake, groups))


def _lowest(estimate: Estimate) -> float:
    """With labels enough, an interval is lacking only where every video says the same."""
    return estimate.interval_95[0] if estimate.interval_95 else estimate.value
