"""What the page shows of one video: a timeline for each track, and which faces to look at."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from facesift.analysis.scores import Peak, peaks
from facesift.core.records import Floats, Indices, ScoredFace, Video
from facesift.inference.inputs import FACES, MOTION
from facesift.results.schema import BOX_COLUMNS
from facesift.storage.uploads import where_stored
from facesift.web.pictures.rereading import CHANGED, Pictures, Request

_MOST_TRACKS = 8
_MOST_BARS = 160
_FACES, _MOST_FACES = 4, 6


@dataclass(frozen=True)
class Detail:
    request: Request
    tracks: list[dict[str, Any]]  # the most suspicious first
    more_tracks: int

    def with_pictures(self, pictures: Pictures, *, with_boxes: bool = False) -> dict[str, Any]:
        faces = [
            {"time": face.time_s, "track": face.track, "score": round(face.score, 3)}
            | {"image": pictures.faces[at], "heat": pictures.heatmaps.get((FACES, at))}
            | {"motionHeat": pictures.heatmaps.get((MOTION, at))}
            for at, face in enumerate(self.request.faces)
            if at in pictures.faces
        ]
        return {
            "tracks": [track if with_boxes else track | {"boxes": None} for track in self.tracks],
            "moreTracks": self.more_tracks,
            "faces": faces,
            "problem": pictures.problem,
            "changed": pictures.problem == CHANGED,
        }


def scored_faces(stored: pa.Table) -> list[ScoredFace]:
    """One result's, in order of time."""
    return [
        ScoredFace(
            box=[face[name] for name in BOX_COLUMNS],
            **{name: face.get(name) for name in ScoredFace._fields if name != "box"},
        )
        for face in stored.sort_by("time_s").to_pylist()
    ]


def detail_of(row: dict[str, Any], faces: list[ScoredFace], spool: Path | None = None) -> Detail:
    """`faces` are the row's own, in order of time. There is at least one."""
    times, tracks, boxes, scores = map(np.array, zip(*(face[:4] for face in faces), strict=True))
    ranked = sorted(peaks(tracks, scores), key=lambda each: each.track != row["peak_track"])
    request = Request(
        video=where_stored(Video(row["uri"], row["version"]), spool),
        size=(row["width"], row["height"]),
        faces=[faces[at] for at in _worth_seeing(ranked, tracks, scores)],
    )
    timelines = [
        {"track": each.track, "peak": round(each.score, 3), "faces": int(own.sum())}
        | {"flaw": faces[each.faces[0]].flaw}
        | _bars(times[own], scores[own], boxes[own], row["duration_s"] or 0)
        for each in ranked[:_MOST_TRACKS]
        for own in [tracks == each.track]
    ]
    return Detail(request, timelines, len(ranked) - len(timelines))


def _worth_seeing(ranked: list[Peak], tracks: Indices, scores: Floats) -> list[int]:
    """The worst of the peak, then of the rest of its track, and the worst of each other track."""

    def worst_first(faces: Indices) -> list[int]:
        return list(faces[np.argsort(-scores[faces], kind="stable")][:_FACES].tolist())

    peak, *rest = ranked
    others = [worst_first(each.faces)[0] for each in rest[: _MOST_FACES - 2]]
    own = worst_first(peak.faces) + worst_first(np.flatnonzero(tracks == peak.track))
    return list(dict.fromkeys(own))[: max(2, _FACES - len(others))] + others


def _bars(times: Floats, scores: Floats, boxes: Floats, duration_s: float) -> dict[str, Any]:
    """Time and score, and time and box. Of faces that would share a bar, the highest is kept."""
    slots = (times / max(duration_s, 1e-9) * _MOST_BARS).astype(int)
    order = np.lexsort((-scores, slots))
    kept = order[np.unique(slots[order], return_index=True)[1]]
    return {
        "bars": np.round([times[kept], scores[kept]], 3).T.tolist(),
        "boxes": np.round(np.column_stack([times, boxes.round()]), 2).tolist(),
    }
