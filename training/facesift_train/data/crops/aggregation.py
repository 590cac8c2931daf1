"""From the scores of stored faces to those of their frames and videos."""

import numpy as np

from facesift.analysis.scores import video_score
from facesift.core.records import Floats, Indices
from facesift_train.data.crops.store import CropStore


def frame_scores(store: CropStore, rows: Indices, scores: Floats) -> tuple[Indices, Floats]:
    """Each frame's video, and its highest face."""
    videos, starts = _frames(store, rows)
    return videos, np.maximum.reduceat(scores, starts)


def video_scores(store: CropStore, rows: Indices, scores: Floats) -> tuple[Indices, Floats]:
    """The videos that have a face, and their scores by screening's own rule.

    A store has no tracks, so a face's place by size in its frame stands for one.
    """
    videos, frames, places = (store.crops[name][rows] for name in ("video", "frame", "face"))
    starts = np.flatnonzero(np.diff(videos, prepend=-1))
    each = np.split(np.arange(len(rows)), starts)[1:]
    return videos[starts], np.array(
        [video_score(frames[at], places[at], scores[at]) for at in each]
    )


def _frames(store: CropStore, rows: Indices) -> tuple[Indices, Indices]:
    """Each frame's video, and its first place in `rows`. Its faces are stored side by side."""
    videos, frames = store.crops["video"][rows], store.crops["frame"][rows]
    starts = np.flatnonzero(np.diff(videos, prepend=-1) | np.diff(frames, prepend=-1))
    return videos[starts], starts
