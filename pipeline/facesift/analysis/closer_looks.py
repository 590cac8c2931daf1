"""Where a long video is sampled again, more densely. One frame cannot show a short forgery."""

import numpy as np

from facesift.core.records import Floats
from facesift.core.settings import DEFAULT_FRAMES, SPARSE_FROM_S

LOOK_STEP_S, _REACH_S = 0.5, 3.0
_FEWEST_LOOKS, _SECONDS_FOR_ANOTHER = 3, 120
_DOUBTFUL, _ABOVE_THE_MEDIAN = 0.5, 0.15


def times_to_look_at(times_s: Floats, scores: Floats, duration_s: float) -> list[Floats]:
    """For each look, its times. They are around the highest of these faces."""
    if duration_s <= DEFAULT_FRAMES * SPARSE_FROM_S or not len(scores):
        return []
    least = max(_DOUBTFUL, float(np.median(scores)) + _ABOVE_THE_MEDIAN)
    most = _FEWEST_LOOKS + round(duration_s / _SECONDS_FOR_ANOTHER)
    centres: list[float] = []
    for face in np.argsort(-scores, kind="stable"):
        if scores[face] < least or len(centres) == most:
            break
        if all(abs(times_s[face] - centre) > 2 * _REACH_S for centre in centres):
            centres.append(times_s[face])
    steps = np.arange(-_REACH_S + LOOK_STEP_S, _REACH_S, LOOK_STEP_S)
    looks = (centre + steps for centre in sorted(centres))
    return [times[(times >= 0) & (times < duration_s)] for times in looks]
