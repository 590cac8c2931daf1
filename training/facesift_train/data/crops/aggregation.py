"""Faces to frames to videos, by the rule that screening uses, for many videos at once."""

import numpy as np

from facesift.core.records import Floats, Indices
from facesift_train.data.crops.store import CropStore


def frame_scores(store: CropStore, rows: Indices, scores: Floats) -> tuple[Indices, Floats]:
    """Each frame's video, and its highest face. A frame's faces are stored side by side."""
    videos, frames = store.crops["video"][rows], store.crops["frame"][rows]
    starts = np.flatnonzero(np.diff(videos, prepend=-1) | np.diff(frames, prepend=-1))
    return videos[starts], np.maximum.reduceat(scores, starts)


def video_means(videos: Indices, scores: Floats) -> tuple[Indices, Floats]:
    distinct, places = np.unique(videos, return_inverse=True)
    return distinct, np.bincount(places, scores) / np.bincount(places)
