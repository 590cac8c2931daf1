"""What was seen in one video, and the result that a model's scores make of it."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from facesift.analysis.coverage import Coverage
from facesift.analysis.scores import combined, motion_of_tracks, peaks, video_scores
from facesift.core.records import Floats, Indices, Result, ScoredFace, Status
from facesift.core.settings import MAX_FACES_PER_FRAME, Settings
from facesift.faces import boxes as geometry
from facesift.faces.clarity import CLEAR_FROM_PX, is_clear
from facesift.faces.extraction import FrameFaces
from facesift.faces.tracks import Tracker
from facesift.inference.inputs import FACES, MOTION, Input

_NO_BURST = "no motion could be measured, so appearance alone decided"


class Sightings:
    """Where and when each face was seen. It holds no pixels, so a long video costs little."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tracker = Tracker()
        self._times: list[float] = []
        self._faces: list[tuple[int, int, list[float]]] = []  # frame, track and box
        self._points: list[Floats] = []
        self._unclear: Counter[int] = Counter()  # faces, by track
        self._dropped = self._too_small = 0
        self._size = (0, 0)

    def add(self, seen: FrameFaces) -> list[int]:
        """Returns each face's track."""
        if not self._times:
            self._size = seen.size
        self._dropped += seen.dropped
        self._too_small += seen.too_small
        # Where the resolution changes part way, boxes stay in the first frame's pixels.
        to_first = np.tile(np.divide(self._size, seen.size, dtype=np.float32), 2)
        boxes = np.clip(seen.boxes * to_first, 0, np.tile(np.array(self._size, np.float32), 2))
        self._points += list(seen.points.reshape(-1, 10) * np.tile(to_first[:2], 5))
        thumbnails = [cutout.thumbnail() for cutout in seen.cutouts]
        tracks = self._tracker.link(boxes, thumbnails)
        for track, box, face, thumbnail in zip(tracks, boxes, seen.faces, thumbnails, strict=True):
            self._faces.append((len(self._times), track, box.tolist()))
            self._unclear[track] += not is_clear(face, thumbnail)
        self._times.append(seen.time_s)
        return tracks

    def result(
        self,
        scores: Mapping[Input, Sequence[float]],
        duration_s: float | None,
        damage: str | None,
        read_as: Sequence[str],
    ) -> Result:
        """Each kind has a score for each face in the order that they were added, or NaN."""
        remarks = [damage, *read_as] if damage else read_as
        coverage = Coverage(self._times, duration_s)
        faceless = Result(
            status=Status.NO_FACE,
            detail="; ".join([*remarks, *self._remarks()]) or None,
            partial=damage is not None,
            frames_sampled=len(self._times),
            faces_found=len(self._faces),
            faces_dropped=self._dropped,
            faces_unclear=self._unclear.total() + self._too_small,
            covered_s=None if duration_s is None else 0,
            longest_gap_s=coverage.longest_gap_s(),
            duration_s=duration_s,
            width=self._size[0],
            height=self._size[1],
        )
        return self._with_faces(faceless, scores, coverage) if self._faces else faceless

    def _remarks(self) -> Iterator[str]:
        smallest = self._settings.smallest_face
        if not self._faces:
            frames = f" in {len(self._times)} frames" if len(self._times) > 1 else ""
            yield f"no face of {smallest} px or more{frames}"
        if self._dropped:
            yield (
                f"only the {MAX_FACES_PER_FRAME} largest faces of a frame were scored; "
                f"{self._dropped} were left out"
            )
        if self._too_small:
            yield f"a face under {smallest} px was seen, too small to score"
        faces = Counter(track for _, track, _ in self._faces)
        if unclear := sum(2 * self._unclear[track] > faces[track] for track in faces):
            whose = "every face is" if unclear == len(faces) else "some faces are"
            yield f"{whose} under {CLEAR_FROM_PX} px, dark or blurred, so a low score says little"

    def _with_faces(
        self, faceless: Result, by_kind: Mapping[Input, Sequence[float]], coverage: Coverage
    ) -> Result:
        frames, tracks, boxes = map(np.array, zip(*self._faces, strict=True))
        appearance = np.array(by_kind[FACES])
        bursts = np.array(by_kind.get(MOTION, np.full(len(tracks), np.nan)))
        motion = motion_of_tracks(tracks, bursts)
        scores = combined(appearance, motion)
        lacks_motion = MOTION in by_kind and np.isnan(bursts).all()
        scored = np.flatnonzero(~np.isnan(scores))
        ranked = peaks(tracks[scored], scores[scored])
        peak = ranked[0]
        stretch = _stood_for(scored[peak.faces], np.flatnonzero(tracks == peak.track), scored)
        start_s, end_s = coverage.span(frames[stretch])
        return replace(
            faceless,
            status=Status.SCORED,
            detail="; ".join(filter(None, [faceless.detail, _NO_BURST * bool(lacks_motion)]))
            or None,
            **video_scores(frames[scored], tracks[scored], appearance[scored], motion[scored]),
            bursts=int(np.isfinite(bursts).sum()) if MOTION in by_kind else None,
            frames_scored=len(np.unique(frames[scored])),
            peak_score=peak.score,
            peak_track=peak.track,
            peak_start_s=start_s,
            peak_end_s=end_s,
            peak_faces=len(peak.faces),
            tracks=len(ranked),
            face_px=float(np.median(geometry.sizes(boxes).max(axis=1))),
            covered_s=coverage.seconds(frames),
            longest_gap_s=coverage.longest_gap_s(np.setdiff1d(frames, frames[scored])),
            faces=[
                ScoredFace(
                    self._times[frames[at]],
                    *self._faces[at][1:],
                    float(scores[at]),
                    self._points[at].tolist(),
                    None if math.isnan(motion[at]) else float(motion[at]),
                )
                for at in scored
            ],
        )


def _stood_for(stretch: Indices, track: Indices, scored: Indices) -> Indices:
    """The faces of a track whose nearest scored face is in this stretch of it."""
    known = np.flatnonzero(np.isin(track, scored))
    nearest = known[np.searchsorted((known[:-1] + known[1:]) / 2, np.arange(len(track)))]
    return track[np.isin(track[nearest], stretch)]
