"""What was seen in one video, and the result that a model's scores make of it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facesift.analysis.coverage import Coverage
from facesift.analysis.people import Faces, Span
from facesift.analysis.scores import (
    clipped,
    combined,
    from_log_odds,
    log_odds,
    motion_of_tracks,
    video_scores,
)
from facesift.core import footage
from facesift.core.records import Floats, Indices, Reason, Result, ScoredFace, Status
from facesift.core.settings import LONGEST_UNSEEN_S, MAX_FACES_PER_FRAME, SPARSE_FROM_S, Settings
from facesift.faces import boxes as geometry
from facesift.faces import clarity
from facesift.faces.extraction import FrameFaces
from facesift.faces.hashes import hash_of
from facesift.faces.tracks import Tracker
from facesift.inference.inputs import FACES, MOTION, Input
from facesift.media.reader import VideoReader

# Each kind has a score for each face in the order that they were added, or NaN.
Scores = Mapping[Input, Sequence[float]]

_NO_BURST = "no motion could be measured, so appearance alone decided"
_BURST_REACH_S = 1.1
_MEASURED_EVERY = 6  # of a track's faces, where frames are close together


class _Sighting(NamedTuple):
    time_s: float
    track: int
    look: int
    box: Floats
    points: Floats


class Sightings:
    """Where and when each face was seen. It holds no pixels, so a long video costs little."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tracker = Tracker()
        self.look = 0  # the first pass, and then each closer look
        self._frames: dict[float, int] = {}  # the look that took each, by its time
        self._faces: list[_Sighting] = []
        self._counts: Counter[int] = Counter()  # by track
        self._measures: defaultdict[int, list[Floats]] = defaultdict(list)
        self._hashes: list[tuple[float, int, footage.Bits]] = []
        self._dropped = self._too_small = self._sampled = 0
        self._size, self._previous_s = (0, 0), 0.0

    def has_frame(self, time_s: float) -> bool:
        return time_s in self._frames

    def add(self, seen: FrameFaces) -> list[int]:
        """Returns each face's track."""
        if not self._frames:
            self._size = seen.size
        self._dropped += seen.dropped
        self._too_small += seen.too_small
        # Where the resolution changes part way, boxes stay in the first frame's pixels.
        to_first = np.divide(self._size, seen.size, dtype=np.float32)
        boxes = np.clip(seen.boxes * np.tile(to_first, 2), 0, np.array(self._size * 2, np.float32))
        thumbnails = [cutout.thumbnail() for cutout in seen.cutouts]
        tracks = self._tracker.link(boxes, thumbnails)
        is_sparse = seen.time_s - self._previous_s >= SPARSE_FROM_S
        for at, (track, face, thumbnail) in enumerate(
            zip(tracks, seen.faces, thumbnails, strict=True)
        ):
            points = (face.points * to_first).ravel()
            self._faces.append(_Sighting(seen.time_s, track, self.look, boxes[at], points))
            if is_sparse or self._counts[track] % _MEASURED_EVERY == 0:
                measures = clarity.measure(face, seen.cutouts[at], thumbnail, seen.frame)
                self._measures[track].append(measures)
            self._counts[track] += 1
            if not self.look and (bits := hash_of(thumbnail)) is not None:
                self._hashes.append((seen.time_s, track, bits))
        self._frames[seen.time_s], self._previous_s = self.look, seen.time_s
        self._sampled += 1
        return tracks

    def scored(self, scores: Scores) -> tuple[Floats, Floats]:
        """The times and scores of the scored faces, each by its own burst if it has one."""
        if not self._faces:
            return np.empty(0), np.empty(0)
        bursts = self._bursts(scores)
        both = combined(
            np.array(scores[FACES]), np.where(np.isnan(bursts), self._motion(scores), bursts)
        )
        return np.array([face.time_s for face in self._faces])[both >= 0], both[both >= 0]

    def result(self, scores: Scores, video: VideoReader) -> Result:
        first_pass = [time_s for time_s, look in self._frames.items() if not look]
        coverage, duration_s = Coverage(first_pass, video.duration_s), video.duration_s
        qualities = {
            track: clarity.judge(np.array(measures), are_pages=duration_s is None)
            for track, measures in self._measures.items()
        }
        unclear = sum(self._counts[track] for track, (flaw, _) in qualities.items() if flaw)
        remarks = [video.damage, *video.remarks, *self._remarks()]
        if self._faces and MOTION in scores and np.isnan(scores[MOTION]).all():
            remarks.append(_NO_BURST)
        faceless = Result(
            status=Status.NO_FACE,
            detail="; ".join(filter(None, remarks)) or None,
            partial=video.damage is not None,
            frames_sampled=self._sampled,
            faces_found=len(self._faces),
            faces_dropped=self._dropped,
            faces_unclear=unclear + self._too_small,
            covered_s=None if duration_s is None else 0,
            longest_gap_s=coverage.longest_gap_s(),
            duration_s=duration_s,
            width=self._size[0],
            height=self._size[1],
        )
        if not self._faces:
            return faceless
        result = self._with_faces(faceless, scores, coverage, qualities)
        return replace(result, doubt=self._doubt_of_the_file(result, video) or result.doubt)

    def _remarks(self) -> Iterator[str]:
        smallest = self._settings.smallest_face
        if not self._faces:
            frames = f" in {self._sampled} frames" if self._sampled > 1 else ""
            yield f"no face of {smallest} px or more{frames}"
        if self._dropped:
            yield (
                f"only the {MAX_FACES_PER_FRAME} largest faces of a frame were scored; "
                f"{self._dropped} were left out"
            )
        if self._too_small:
            yield f"a face under {smallest} px was seen, too small to score"

    def _doubt_of_the_file(self, result: Result, video: VideoReader) -> Reason | None:
        if result.partial or result.faces_dropped or video.has_unsampled_parts:
            return Reason.PARTLY_READ
        # By default, a longer gap is one in which the picture stands still.
        has_gaps = (
            not self._settings.follows_length and (result.longest_gap_s or 0) > LONGEST_UNSEEN_S
        )
        return Reason.UNSAMPLED_GAPS if has_gaps else None

    def _motion(self, scores: Scores) -> Floats:
        """For each face, its track's. In a closer look, only that of the bursts beside it."""
        times_s, tracks, looks = np.array([face[:3] for face in self._faces]).T
        bursts = self._bursts(scores)
        motion = motion_of_tracks(tracks.astype(np.intp), bursts)
        has_burst, in_a_look = ~np.isnan(bursts), times_s[looks > 0]
        for at, time_s in enumerate(times_s if self.look else ()):
            if abs(in_a_look - time_s).min(initial=math.inf) < _BURST_REACH_S:
                near = has_burst & (tracks == tracks[at]) & (abs(times_s - time_s) < _BURST_REACH_S)
                if near.any():
                    motion[at] = from_log_odds(log_odds(clipped(bursts[near])).mean())
        return motion

    def _bursts(self, scores: Scores) -> Floats:
        return np.array(scores.get(MOTION, np.full(len(self._faces), np.nan)))

    def _with_faces(
        self,
        faceless: Result,
        by_kind: Scores,
        coverage: Coverage,
        qualities: Mapping[int, tuple[Reason | None, float]],
    ) -> Result:
        order = np.argsort([face.time_s for face in self._faces], kind="stable")
        times_s, tracks, looks, boxes, points = (
            np.array(column)[order] for column in zip(*self._faces, strict=True)
        )
        appearance, motion = np.array(by_kind[FACES])[order], self._motion(by_kind)[order]
        scores = combined(appearance, motion)
        scored = np.flatnonzero(~np.isnan(scores))
        usual = scored[looks[scored] == 0]
        flaws, fadings = zip(*(qualities[track] for track in tracks[scored].tolist()), strict=True)
        every_frame = Coverage(sorted(self._frames), faceless.duration_s)

        def span_of(chosen: Indices) -> Span:
            own = np.flatnonzero(tracks == tracks[scored[chosen[0]]])
            return every_frame.span(times_s[_stood_for(scored[chosen], own, scored)])

        faces = Faces(
            times_s=times_s[scored],
            tracks=tracks[scored],
            boxes=boxes[scored],
            scores=scores[scored],
            flaws=flaws,
            fadings=np.array(fadings),
            row=vars(faceless),
        )
        return replace(
            faceless,
            status=Status.SCORED,
            **video_scores(times_s[usual], tracks[usual], appearance[usual], motion[usual]),
            **faces.findings(span_of),
            bursts=int(np.isfinite(by_kind[MOTION]).sum()) if MOTION in by_kind else None,
            frames_scored=len(np.unique(times_s[scored])),
            tracks=len(qualities),
            face_px=float(np.median(geometry.sizes(boxes).max(axis=1))),
            covered_s=coverage.seconds(times_s[looks == 0]),
            longest_gap_s=coverage.longest_gap_s(np.setdiff1d(times_s, times_s[scored])),
            footage=footage.packed(self._hashes),
            faces=[
                ScoredFace(
                    float(times_s[at]),
                    int(tracks[at]),
                    boxes[at].tolist(),
                    float(scores[at]),
                    points[at].tolist(),
                    None if math.isnan(motion[at]) else float(motion[at]),
                    *qualities[tracks[at]],
                    closer_look=bool(looks[at]),
                )
                for at in scored
            ],
        )


def _stood_for(stretch: Indices, track: Indices, scored: Indices) -> Indices:
    """The faces of a track whose nearest scored face is in this stretch of it."""
    known = np.flatnonzero(np.isin(track, scored))
    nearest = known[np.searchsorted((known[:-1] + known[1:]) / 2, np.arange(len(track)))]
    return track[np.isin(track[nearest], stretch)]
