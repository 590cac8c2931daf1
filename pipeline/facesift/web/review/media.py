"""A video's faces, heat maps and clips, made on demand by workers that have a deadline."""

import json
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from facesift.core.records import Status, Video
from facesift.core.retry import Retry
from facesift.executors.machine import choose_workers
from facesift.inference.scorer import Model
from facesift.results import schema
from facesift.results.catalog import Row
from facesift.results.copies import COPY_COLUMNS, content_of
from facesift.results.list_columns import columns_of
from facesift.storage.inputs import INTERACTIVE_RETRY_S, version_now
from facesift.storage.s3 import S3
from facesift.storage.uploads import is_upload, where_stored
from facesift.web.pictures.cache import Cache, Made
from facesift.web.pictures.details import detail_of, scored_faces
from facesift.web.pictures.locator import Locator
from facesift.web.pictures.rereading import CHANGED, Pictures
from facesift.web.pictures.viewer import Viewers
from facesift.web.similar import Finder
from facesift.web.site import Site

CLIP_S = 6
_LEAD_S = 1  # shown before the suspicious moment, so that the eye has something to compare
_CACHE_BYTES = 256 * 10**6
_MOST_WORKERS, _LONGEST_S = 4, 120
_GONE = "The video has gone, or this server may not read it."
_NOT_KEPT = (
    "This upload was deleted once it had been checked, so there are no pictures of it. To review "
    "uploads too, start the server with --keep-uploads."
)
_LOST = "The scores of its faces are no longer stored; screen it again."


class VideoMedia:
    def __init__(self, site: Site, weights_of: Callable[[Row], Model | None]) -> None:
        options = site.job_options
        self._spool, self._weights_of = site.spool.folder, weights_of
        self._is_allowed = site.allowed.holds
        self.cache = Cache(_CACHE_BYTES)
        self._stored_faces = Locator(site.store, schema.FACES_FOLDER, "result_id")
        self._list_columns = Locator(site.store, schema.LIST_COLUMNS_FOLDER, "uri")
        self._s3 = S3(Retry(INTERACTIVE_RETRY_S), requester_pays=options.requester_pays)
        self.viewers = Viewers(
            min(_MOST_WORKERS, choose_workers(options.workers)),
            min(_LONGEST_S, options.timeout),
            requester_pays=options.requester_pays,
        )
        searched = site.catalog, site.cases.footage, site.cases.labels
        self.finder = Finder(*searched, self.viewers, self.cache, self._stored_faces, self.file_of)

    def faces(self, row: Row, track: int | None, *, blind: bool) -> Future[Made]:
        """As JSON: the timelines, and the faces worth seeing, of one track or of all."""
        make = partial(self._faces, row, track, blind)
        return self.cache.get(((row["result_id"],), ("faces", track, blind)), make)

    def clip(self, row: Row, start_s: float) -> Future[Made]:
        return self.cache.get(((row["result_id"],), start_s), partial(self._clip, row, start_s))

    def why_unseen(self, row: Row) -> str | None:
        return self._why_unread(self._readable_copy(row))

    def close(self) -> None:
        self.cache.close()
        self.viewers.close()

    def file_of(self, row: Row) -> Video:
        return self._own_file(self._readable_copy(row))

    def _readable_copy(self, row: Row) -> Row:
        """The row itself, unless its file has gone and another has the same bytes."""
        if row.get("copies", 1) == 1 or not self._why_unread(row):
            return row
        content = content_of(*(row[name] for name in COPY_COLUMNS))
        copies = self.finder.catalog.rows("content = ? ORDER BY committed_at DESC LIMIT 5", content)
        return next((copy for copy in copies if not self._why_unread(copy)), row)

    def _why_unread(self, row: Row) -> str | None:
        version = version_now(self._own_file(row), self._s3)
        if not version:
            return _NOT_KEPT if is_upload(row["uri"]) else _GONE
        return None if version == row["version"] else CHANGED

    def _own_file(self, row: Row) -> Video:
        video = Video(row["uri"], row["version"], follows_links=not self._is_allowed(row["uri"]))
        return where_stored(video, self._spool)

    def _faces(self, row: Row, track: int | None, blind: bool) -> Made:
        near = datetime.fromisoformat(row["committed_at"])
        found = self._stored_faces.rows_with(row["result_id"], near)
        if not row["faces_scored"] or not (stored := next(found, None)):
            shown: dict[str, Any] = {"tracks": [], "faces": []}
            shown["problem"] = _LOST if row["faces_scored"] else None
            shown["unseen"] = row["status"] in (Status.UNREADABLE, Status.TOO_LARGE)
        else:
            detail = detail_of(row, faces := scored_faces(stored))
            if own := [face for face in faces if face.track == track]:
                detail = replace(detail, request=detail_of(row, own).request)
            model, unseen = None if blind else self._weights_of(row), self.why_unseen(row)
            request = replace(detail.request, video=self.file_of(row), model=model)
            pictures = Pictures({}, {}, unseen) if unseen else self.viewers.pictures(request)
            shown = detail.with_pictures(pictures, with_boxes=True)
            shown |= {"unseen": bool(unseen), "lacksWeights": model is None}
        if blind:
            shown = _without_scores(shown)
        else:
            shown["listed"] = columns_of(row["uri"], self._list_columns.rows_with(row["uri"], near))
        return Made(json.dumps(shown).encode(), "application/json", shown["problem"])

    def _clip(self, row: Row, start_s: float) -> Made:
        if problem := self.why_unseen(row):
            return Made(b"", "", problem)
        length_s = min(CLIP_S, (row["duration_s"] or CLIP_S) - start_s)
        return self.viewers.clip(self.file_of(row), start_s, length_s)


def clip_start(row: Row, at_s: float | None) -> float:
    """For a clip that shows that time, or else the most suspicious moment."""
    if at_s is None:
        first_s, last_s = row["peak_start_s"] or 0, row["peak_end_s"] or 0
        at_s = max(first_s, (first_s + last_s - CLIP_S) / 2 + _LEAD_S)
    return float(round(max(0, min(at_s - _LEAD_S, (row["duration_s"] or 0) - CLIP_S)), 1))


def _without_scores(shown: dict[str, Any]) -> dict[str, Any]:
    """Nor the order that they gave."""
    faces = sorted(shown["faces"], key=lambda face: (face["track"], face["time"]))
    return {
        "faces": [{name: face[name] for name in ("time", "track", "image")} for face in faces],
        "tracks": [{"track": track} for track in sorted(t["track"] for t in shown["tracks"])],
        "problem": shown["problem"],
        "unseen": shown.get("unseen"),
    }
