"""From the scores of faces to the score of a video."""

from collections.abc import Iterable
from statistics import fmean


def video_score(frames: Iterable[Iterable[float]]) -> float:
    """The mean over frames of each one's highest face: one forged person makes a frame forged."""
    return fmean(max(faces) for faces in frames)
