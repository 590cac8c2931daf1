"""One score from two kinds of evidence: their log-odds add up, and a missing one adds nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from facesift.analysis.aggregation import video_score
from facesift.analysis.log_odds import clipped, log_odds
from facesift.core.records import Floats, Indices
from facesift.inference.batching import BatchingStream


def motion_of_tracks(tracks: Indices, bursts: Floats) -> Floats:
    """For each face, its track's mean over the scores of its bursts, or NaN if it has none."""
    has_burst = ~np.isnan(bursts)
    totals = np.bincount(tracks, np.nan_to_num(log_odds(clipped(bursts))))
    with np.errstate(invalid="ignore"):
        return _score((totals / np.bincount(tracks, has_burst))[tracks])


def combined(appearance: Floats, motion: Floats) -> Floats:
    both = _score(log_odds(clipped(appearance)) + log_odds(clipped(motion)))
    return np.where(np.isnan(motion), appearance, both)


def video_scores(
    frames: Floats | Indices, tracks: Indices, appearance: Floats, motion: Floats
) -> dict[str, Any]:
    """A row's three scores. Each array has an entry for each scored face."""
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


def _score(log_odds: Floats) -> Floats:
    scores: Floats = 1 / (1 + np.exp(-log_odds))
    return scores
