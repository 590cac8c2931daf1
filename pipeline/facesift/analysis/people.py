"""Who a result is about: its most suspicious stretch, and its tracks in words."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facesift.analysis.scores import from_log_odds, log_odds, peaks, score_alone
from facesift.core.records import DISTORTIONS, Floats, Indices, Reason, Result, ScoredFace
from facesift.core.settings import SPARSE_FROM_S

_PLACES = [
    ["at the top left", "at the top", "at the top right"],
    ["on the left", "in the centre", "on the right"],
    ["at the bottom left", "at the bottom", "at the bottom right"],
]
_BYSTANDER_SIZE = 1 / 3  # of the largest face beside it
_FRAMES_FOR_A_GLIMPSE = 4
Span = tuple[float | None, float | None]  # a still has no times


@dataclass(frozen=True, kw_only=True)
class Faces:
    """One video's, in order of time. Each array has an entry for each face."""

    times_s: Floats
    tracks: Indices
    boxes: Floats
    scores: Floats
    flaws: Sequence[Reason | None]
    fadings: Floats
    row: Mapping[str, Any]  # for the video's size, length and number of sampled frames

    def who(self, chosen: Indices, start_s: float | None, end_s: float | None) -> str:
        """Such as "the face on the left (0:01.0 to 0:04.5)"."""
        face = f"the face {place_of(self.boxes[chosen], self.row['width'], self.row['height'])}"
        if start_s is not None and end_s is not None:
            return f"{face} ({clock(start_s)} to {clock(end_s)})"
        page = self.times_s[chosen[np.argmax(self.scores[chosen])]] + 1
        return f"{face} of page {page:.0f}" if self.row["frames_sampled"] > 1 else face

    def findings(self, span_of: Callable[[Indices], Span]) -> dict[str, Any]:
        """The columns that a verdict is made from. `span_of` gives the times of some faces."""
        # A pixelated or filtered face scores high whatever it is, so it must hide no other.
        is_fair = np.array([flaw not in DISTORTIONS for flaw in self.flaws])
        among = np.flatnonzero(is_fair if is_fair.any() else ~is_fair)
        ranked = peaks(self.tracks[among], self.scores[among])
        stretches = [among[each.faces] for each in ranked]
        start_s, end_s = span_of(stretches[0])
        subjects = self._subjects()
        ceilings = [(self._ceiling(each), each) for each in stretches if subjects[each[0]]]
        ceiling, nearest = max(ceilings, key=itemgetter(0), default=(0, stretches[0]))
        flawed = [face for face in np.flatnonzero(subjects).tolist() if self.flaws[face]]
        doubted = np.flatnonzero(self.tracks == self.tracks[flawed[0]]) if flawed else nearest
        return {
            "peak_score": ranked[0].score,
            "peak_track": ranked[0].track,
            "peak_start_s": start_s,
            "peak_end_s": end_s,
            "peak_faces": len(stretches[0]),
            "peak_who": self.who(stretches[0], start_s, end_s),
            "peak_flaw": self.flaws[int(stretches[0][0])],
            "ceiling_score": max(ceiling, ranked[0].score),
            "doubt": self.flaws[flawed[0]] if flawed else None,
            "doubt_who": self.who(doubted, *span_of(doubted)),
        }

    def _ceiling(self, stretch: Indices) -> float:
        """What it might score as a short, clean clip of one large face."""
        alone = log_odds(np.array(score_alone(self.times_s, self.tracks, self.scores, stretch)))
        return float(from_log_odds(alone + self.fadings[stretch[0]]))

    def _subjects(self) -> NDArray[np.bool_]:
        """For each face, whether its track is more than a glimpse or a bystander."""
        sides = (self.boxes[:, 2:] - self.boxes[:, :2]).max(axis=1)
        times_s, frames = np.unique(self.times_s, return_inverse=True)
        _, tracks, faces = np.unique(self.tracks, return_inverse=True, return_counts=True)
        largest = np.zeros(len(tracks))
        for track in range(len(faces)):  # a track is there between its scored faces too
            own = frames[tracks == track]
            there = slice(own.min(), own.max() + 1)
            largest[there] = np.maximum(largest[there], np.median(sides[tracks == track]))
        is_in_front = np.bincount(tracks, sides / largest[frames]) / faces >= _BYSTANDER_SIZE
        gap_s = (self.row["duration_s"] or math.inf) / self.row["frames_sampled"]
        stays = (faces > 1) | (len(times_s) < _FRAMES_FOR_A_GLIMPSE) | (gap_s >= SPARSE_FROM_S)
        chosen: NDArray[np.bool_] = (is_in_front & stays)[tracks]
        return chosen if chosen.any() else ~chosen


def place_of(boxes: Floats, width: int | None, height: int | None) -> str:
    centre = np.median(boxes[:, :2] + boxes[:, 2:], axis=0) / 2
    column, row = np.clip(3 * centre / (width or 1, height or 1), 0, 2).astype(int)
    return str(_PLACES[row][column])


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{start}:{tenths / 10:04.1f}"


def describe_people(result: Result) -> list[str]:
    """The peak's track first, and then the most suspicious."""
    tracks: defaultdict[int, list[ScoredFace]] = defaultdict(list)
    for face in result.faces:
        tracks[face.track].append(face)
    means = {track: fmean(face.score for face in faces) for track, faces in tracks.items()}
    ranked = sorted(tracks, key=lambda track: (track != result.peak_track, -means[track]))
    return [_describe(tracks[track], means[track], result) for track in ranked]


def _describe(faces: list[ScoredFace], mean: float, result: Result) -> str:
    boxes = np.array([face.box for face in faces])
    about = [
        place_of(boxes, result.width, result.height),
        f"{np.median((boxes[:, 2:] - boxes[:, :2]).max(axis=1)):.0f} px",
        result.duration_s and f"{clock(faces[0].time_s)} to {clock(faces[-1].time_s)}",
        faces[0].flaw and faces[0].flaw.replace("_", " "),
    ]
    return f"track {faces[0].track} averages {mean:.2f} ({', '.join(str(a) for a in about if a)})"


def not_checked(row: Mapping[str, Any]) -> list[str]:
    """What a scored row says nothing of."""
    gaps = [row["detail"]] if row["detail"] else []
    if row["duration_s"]:
        gaps += ["sound", f"the frames between the {row['frames_sampled']:,} that were sampled"]
        gaps[-1] += f" (gaps of up to {row['longest_gap_s']:.1f} s)" if row["longest_gap_s"] else ""
    return [*gaps, "anything but faces"]
