"""From the scores of stored faces to those of their frames and videos."""

from itertools import groupby

import numpy as np

from facesift.analysis.aggregation import video_score
from facesift.core.records import Floats, Indices
from facesift_train.data.crops.store import CropStore


def frame_scores(store: CropStore, rows: Indices, scores: Floats) -> tuple[Indices, Floats]:
    """Each frame's video, and its highest face."""
    videos, starts = _frames(store, rows)
    return videos, np.maximum.reduceat(scores, starts)


def video_scores(store: CropStore, rows: Indices, scores: Floats) -> tuple[Indices, Floats]:
    """The videos that have a face, and their scores by screening's own rule."""
    videos, starts = _frames(store, rows)
    frames = zip(videos, np.split(scores, starts[1:]), strict=False)
    by_video = ([faces.tolist() for _, faces in own] for _, own in groupby(frames, lambda f: f[0]))
    return np.unique(videos), np.array([video_score(each) for each in by_video])


def _frames(store: CropStore, rows: Indices) -> tuple[Indices, Indices]:
    """Each frame's video, and its first place in `rows`. Its faces are stored side by side."""
    videos, frames = store.crops["video"][rows], store.crops["frame"][rows]
    starts = np.flatnonzero(np.diff(videos, prepend=-1) | np.diff(frames, prepend=-1))
    return videos[starts], starts
