"""A result's tracks in words, for somebody who has no picture of them."""

from collections import defaultdict
from statistics import fmean, median

from facesift.core.records import Result, ScoredFace

_ACROSS, _DOWN = ("left", "centre", "right"), ("top ", "", "bottom ")


def describe_people(result: Result) -> list[str]:
    """The most suspicious first."""
    tracks: defaultdict[int, list[ScoredFace]] = defaultdict(list)
    for face in result.faces:
        tracks[face.track].append(face)
    ranked = sorted(tracks.values(), key=lambda faces: -fmean(face.score for face in faces))
    return [_describe(faces, result) for faces in ranked]


def _describe(faces: list[ScoredFace], result: Result) -> str:
    left, top, right, bottom = map(median, zip(*(face.box for face in faces), strict=True))
    column = min(2, int(1.5 * (left + right) / (result.width or 1)))
    row = min(2, int(1.5 * (top + bottom) / (result.height or 1)))
    when = (
        f", scored from {faces[0].time_s:.1f} to {faces[-1].time_s:.1f} s"
        if result.duration_s
        else ""
    )
    return (
        f"track {faces[0].track} scores {fmean(face.score for face in faces):.2f} "
        f"({_DOWN[row]}{_ACROSS[column]}, {max(right - left, bottom - top):.0f} px{when})"
    )
