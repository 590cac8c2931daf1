"""The most suspicious stretch of each track, on a scale that length and crowds do not raise.

The best of many stretches scores high by chance alone. So each gives up an allowance, in log-odds,
of about what the best of that many would gain: none if it is all of the video, and most if it is
one face among thousands. docs/scores.md has the formula and the simulation.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from facesift.analysis.log_odds import clipped, from_log_odds, log_odds, spread
from facesift.core.records import Floats, Indices

_LENGTH_STEP = 1.1  # trying every length would take quadratic time


@dataclass(frozen=True)
class Peak:
    track: int
    faces: Indices  # places among the video's faces, in order of time
    score: float


def peaks(tracks: Indices, scores: Floats) -> list[Peak]:
    """One for each track, the most suspicious first. The faces are in order of time."""
    scores = clipped(scores)
    deviation = spread(scores)
    by_track = np.argsort(tracks, kind="stable")
    found = []
    for faces in np.split(by_track, np.flatnonzero(np.diff(tracks[by_track])) + 1):
        best, length, start = _best_stretch(scores[faces], len(scores), deviation)
        score = from_log_odds(best)
        found.append(Peak(int(tracks[faces[0]]), faces[start : start + length], score))
    first, *rest = sorted(found, key=lambda peak: -peak.score)
    # Or a video that is forged throughout would sink for being cut into many tracks.
    return [replace(first, score=max(first.score, float(scores.mean()))), *rest]


def _best_stretch(scores: Floats, in_video: int, deviation: float) -> tuple[float, int, int]:
    """Its log-odds less the allowance, its length and its start."""
    sums = np.concatenate([[0], np.cumsum(scores)])
    steps = np.arange(math.log(len(scores), _LENGTH_STEP))
    candidates = []
    for length in {len(scores), *np.rint(_LENGTH_STEP**steps).astype(int).tolist()}:
        means = (sums[length:] - sums[:-length]) / length
        # Half of the variance is taken to be the person's and the shot's, and does not average out.
        allowance = deviation * math.sqrt((1 + 1 / length) * math.log(in_video / length))
        candidates.append((float(log_odds(means.max())) - allowance, length, int(means.argmax())))
    return max(candidates)
