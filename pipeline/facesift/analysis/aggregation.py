"""From the scores of faces to the score of a video. docs/scores.md has the rule."""

from statistics import NormalDist

import numpy as np

from facesift.analysis.log_odds import clipped, from_log_odds, log_odds, spread
from facesift.core.records import Floats, Indices

_FACES_OF_A_WHOLE_PERSON = 5  # a shorter track is often a hand, a pattern or a blur


def video_score(frames: Floats | Indices, tracks: Indices, scores: Floats) -> float:
    """Each array has an entry for each face, in any order. A frame is its time or its number."""
    if len(np.unique(frames)) == len(frames):  # nobody is seen beside anybody else
        return float(np.mean(scores, dtype=float))
    scores = clipped(scores)
    _, places, faces = np.unique(tracks, return_inverse=True, return_counts=True)
    means = log_odds(np.bincount(places, scores) / faces)
    # The highest of many is high by chance. So each track gives up as much as a real one would
    # stay under with a chance of 0.5 ** share, and all of them together with a chance of 0.5.
    weights = np.minimum(faces, _FACES_OF_A_WHOLE_PERSON) ** 2
    deviations = np.vectorize(NormalDist().inv_cdf)(0.5 ** (weights / weights.sum()))
    return from_log_odds(max((means - spread(scores) * deviations).max(), means.min()))
