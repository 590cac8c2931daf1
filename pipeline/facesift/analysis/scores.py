"""From the scores of faces and bursts to those of a video. docs/reference/scores.md has the rules.

The work is done in log-odds, on which the noise of a score is about the same at every level.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from facesift.core.records import Floats, Indices
from facesift.inference.scorer import BatchingStream

_SUREST = 1e-7  # a score nearer to 0 or 1 counts as this near
# A still picture has no spread, and a video that is mostly forged is spread by its forgery.
_SPREAD_LIMITS = (0.4, 2.0)
_ALONE_REACH_S = 2
_HALF_TRUSTED_FACES = 48  # from few faces the spread is mostly luck, so it is drawn towards 1
_LENGTH_STEP = 1.1  # trying every length would take quadratic time


def clipped(scores: Floats) -> Floats:
    inside: Floats = np.clip(np.asarray(scores, float), _SUREST, 1 - _SUREST)
    return inside


def log_odds(scores: Floats) -> Floats:
    return np.log(scores / (1 - scores))


def from_log_odds(values: Floats | float) -> Floats:
    return np.asarray(1 / (1 + np.exp(-values)))


def spread(scores: Floats) -> float:
    """A standard deviation from the low scores alone, which a forgery leaves as they are."""
    low, high = np.quantile(log_odds(scores), [0.1, 0.4])  # 1.03 deviations apart, if normal
    trust = len(scores) / (len(scores) + _HALF_TRUSTED_FACES)
    return float(np.clip(high - low, *_SPREAD_LIMITS) ** trust)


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
    return float(from_log_odds(max((means - spread(scores) * deviations).max(), means.min())))


def motion_of_tracks(tracks: Indices, bursts: Floats) -> Floats:
    """For each face, its track's mean over the scores of its bursts, or NaN if it has none."""
    has_burst = ~np.isnan(bursts)
    totals = np.bincount(tracks, np.nan_to_num(log_odds(clipped(bursts))))
    with np.errstate(invalid="ignore"):
        return from_log_odds((totals / np.bincount(tracks, has_burst))[tracks])


def combined(appearance: Floats, motion: Floats) -> Floats:
    both = from_log_odds(log_odds(clipped(appearance)) + log_odds(clipped(motion)))
    return np.where(np.isnan(motion), appearance, both)


def video_scores(
    frames: Floats | Indices, tracks: Indices, appearance: Floats, motion: Floats
) -> dict[str, Any]:
    """A row's three means. Each array has an entry for each scored face of the first pass."""
    moves = ~np.isnan(motion)
    return {
        "score": video_score(frames, tracks, combined(appearance, motion)),
        "appearance_score": video_score(frames, tracks, appearance),
        "motion_score": (
            video_score(frames[moves], tracks[moves], motion[moves]) if moves.any() else None
        ),
    }


def joined_embeddings(streams: Sequence[BatchingStream]) -> dict[int, Floats]:
    """By track: appearance's, and for each further kind its own and a 1, or else as many zeros.

    The combined log-odds are then a linear function of the whole, as `learn` needs.
    """
    joined = streams[0].mean_embeddings()
    for stream in streams[1:]:
        own, none = stream.mean_embeddings(), np.zeros(stream.embedding_size + 1)
        for track, first in joined.items():
            joined[track] = np.append(first, np.append(own[track], 1) if track in own else none)
    return joined


@dataclass(frozen=True)
class Peak:
    track: int
    faces: Indices  # places among the video's faces, in order of time
    score: float


def peaks(tracks: Indices, scores: Floats) -> list[Peak]:
    """Each track's most suspicious stretch, the highest first. The faces are in order of time.

    Long videos and crowds have more chances to score high, so each stretch is corrected for that.
    """
    scores = clipped(scores)
    deviation = spread(scores)
    by_track = np.argsort(tracks, kind="stable")
    found = []
    for faces in np.split(by_track, np.flatnonzero(np.diff(tracks[by_track])) + 1):
        best, length, start = _best_stretch(scores[faces], len(scores), deviation)
        score = float(from_log_odds(best))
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


def score_alone(times_s: Floats, tracks: Indices, scores: Floats, stretch: Indices) -> float:
    """The peak that a stretch would have in a short clip of that one person."""
    first_s, last_s = times_s[stretch[[0, -1]]]
    is_near = (times_s >= first_s - _ALONE_REACH_S) & (times_s <= last_s + _ALONE_REACH_S)
    own = is_near & (tracks == tracks[stretch[0]])
    return peaks(tracks[own], scores[own])[0].score
