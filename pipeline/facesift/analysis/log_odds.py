"""Scores as log-odds, on which their noise is about the same at every level."""

import math

import numpy as np

from facesift.core.records import Floats

_SUREST = 1e-7  # a score nearer to 0 or 1 counts as this near
# A still picture has no spread, and a video that is mostly forged is spread by its forgery.
_SPREAD_LIMITS = (0.4, 2.0)
_HALF_TRUSTED_FACES = 48  # from few faces the spread is mostly luck, so it is drawn towards 1


def clipped(scores: Floats) -> Floats:
    inside: Floats = np.clip(np.asarray(scores, float), _SUREST, 1 - _SUREST)
    return inside


def log_odds(scores: Floats) -> Floats:
    return np.log(scores / (1 - scores))


def from_log_odds(value: float) -> float:
    return 1 / (1 + math.exp(-value))


def spread(scores: Floats) -> float:
    """A standard deviation from the low scores alone, which a forgery leaves as they are."""
    low, high = np.quantile(log_odds(scores), [0.1, 0.4])  # 1.03 deviations apart, if normal
    trust = len(scores) / (len(scores) + _HALF_TRUSTED_FACES)
    return float(np.clip(high - low, *_SPREAD_LIMITS) ** trust)
