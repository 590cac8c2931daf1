"""Other edits of a video's footage, for the command, the API and the pages."""

import json
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from facesift.core.errors import FacesiftError
from facesift.core.footage import Records
from facesift.core.records import Result, Video
from facesift.results.catalog import Catalog, Row
from facesift.results.footage import Footage, Match, unpacked
from facesift.results.labels import LabelLog
from facesift.web.pictures.cache import Cache, Made
from facesift.web.pictures.details import scored_faces
from facesift.web.pictures.locator import Locator
from facesift.web.pictures.pairs import Edit
from facesift.web.pictures.viewer import Viewers

_MOST_LISTED, _MOST_COMPARED = 200, 10
PICTURE_FIELDS = ("images", "times", "problem")
_NO_FACE = "It has no face to hash, so other edits of it cannot be found."
_TOO_OLD = (
    "Its row has no hashes: an earlier release wrote it, or its faces are blank. Screen it again, "
    "or give the file itself."
)


class NoHashesError(FacesiftError):
    pass


@dataclass(frozen=True)
class Finder:
    catalog: Catalog
    footage: Footage
    labels: LabelLog
    viewers: Viewers
    cache: Cache
    faces: Locator
    file_of: Callable[[Row], Video]

    def like_row(self, row: Row) -> list[Row]:
        """The nearest first. The first few have their faces compared with this one's."""
        if not len(self.footage.of([row])):
            self.footage.follower.refresh()  # another job may have just written it
        if not len(hashes := self.footage.of([row]).of(0)):
            raise NoHashesError(_TOO_OLD if row["score"] is not None else _NO_FACE)
        found = [each for each in self._matches(hashes, row) if each[0]["uri"] != row["uri"]]
        pairs = [self.pair(row, other, match) for other, match in found[:_MOST_COMPARED]]
        return self._listed(found, [json.loads(pair.result().data) for pair in pairs])

    def like_file(self, video: Video, result: Result) -> list[Row]:
        """Likewise, for a file that is not in the output."""
        if not result.footage:
            cause = result.cause and f"The file cannot be searched for: {result.detail}."
            raise NoHashesError(cause or _NO_FACE)
        size, found = (
            (result.width or 0, result.height or 0),
            self._matches(unpacked(result.footage)),
        )
        edit = Edit(video=video, size=size, duration_s=result.duration_s or 0, faces=result.faces)
        return self._listed(found, [self._compare(edit, *each) for each in found[:_MOST_COMPARED]])

    def unsearched(self) -> int:
        """How many videos have faces, but only rows from before there were hashes."""
        old = "FROM videos WHERE score IS NOT NULL GROUP BY uri HAVING count(ceiling_score) = 0"
        return len(self.catalog.query(f"SELECT uri {old}"))

    def pair(self, row: Row, other: Row, match: Match) -> Future[Made]:
        """As JSON. `match` is what a search for `row` found of `other`."""

        def make() -> Made:
            is_copy = row["sha256"] and row["sha256"] == other["sha256"]
            said = {"face": "same"} if is_copy else self._compare(self._edit(row), other, match)
            return Made(json.dumps(said).encode(), "application/json", said.get("problem"))

        return self.cache.get(((row["result_id"], other["result_id"]), "pair"), make)

    def _matches(self, hashes: Records, beside: Row | None = None) -> list[tuple[Row, Match]]:
        """Each video once: by its row of the same model as `beside`, or else by its latest."""
        matches = {(m.uri, m.version): m for m in self.footage.search(hashes)[::-1]}
        rows = self.catalog.rows(
            "uri IN (SELECT unnest(?::TEXT[])) ORDER BY model_hash = ?, committed_at",
            [uri for uri, _ in matches][-_MOST_LISTED:],
            beside["model_hash"] if beside else "",
        )
        current = {(row["uri"], row["version"]): row for row in rows}
        found = [(row, matches[key]) for key, row in current.items() if key in matches]
        return sorted(found, key=lambda each: (each[1].distance, each[1].uri))

    def _edit(self, row: Row) -> Edit | None:
        near = datetime.fromisoformat(row["committed_at"])
        if not (stored := next(self.faces.rows_with(row["result_id"], near), None)):
            return None
        size, duration_s = (row["width"], row["height"]), row["duration_s"] or 0
        return Edit(
            video=self.file_of(row), size=size, duration_s=duration_s, faces=scored_faces(stored)
        )

    def _compare(self, own: Edit | None, other: Row, match: Match) -> Row:
        if not (own and (theirs := self._edit(other))):
            return {"face": None}
        theirs = replace(theirs, nearest_s=match.nearest_s[0])
        own = replace(own, nearest_s=match.nearest_s[1])
        return self.viewers.compared(own, theirs, mirrored=match.mirrored)

    def _listed(self, found: list[tuple[Row, Match]], pairs: list[Row]) -> list[Row]:
        return [
            {name: row[name] for name in ("result_id", "verdict")}
            | {
                name: value
                for name, value in asdict(match).items()
                if name not in ("version", "nearest_s")
            }
            | {"label": self.labels.of(row).label}
            | (pairs[at] if at < len(pairs) else {"face": None})
            for at, (row, match) in enumerate(found)
        ]
