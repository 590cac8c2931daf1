"""What a case tool gets beside a row: its own reference, a link, and any match to a known fake."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from facesift.results import schema
from facesift.results.catalog import Row
from facesift.results.following import Follower, HeldRows
from facesift.results.footage import Footage, radius_among, unpacked
from facesift.results.labels import LabelLog
from facesift.results.list_columns import PREFIX
from facesift.results.parts import write_part
from facesift.results.runs import run_id
from facesift.storage.store import Store

# They are kept as the columns of a --list are, so exports and the pages show them too.
_ATTACHED = {name: PREFIX + name for name in ("submitted_by", "reference", "metadata")}
_STORED = pa.schema(
    [*schema.of_videos("uri", "committed_at"), *((n, pa.string()) for n in _ATTACHED.values())]
)


class Cases:
    """It follows the output until `stack` is closed. Threads may share it."""

    def __init__(self, store: Store, public_url: str | None, stack: ExitStack) -> None:
        self._store, self._public_url = store, public_url and public_url.rstrip("/")
        self.labels, self.footage = LabelLog(store), Footage(store, follows=True)
        self._held = HeldRows(_STORED)
        self.follower = Follower(
            store, schema.LIST_COLUMNS_FOLDER, _STORED, self._add, self._held.remove
        )
        stack.enter_context(closing(self.footage.follower))
        for follower in (self.follower, self.labels.follower):
            stack.enter_context(closing(follower)).try_to_refresh()
            follower.start()

    def attach(self, uri: str, **given: str | None) -> None:
        now = datetime.now(UTC)
        row = {"uri": uri, "committed_at": now} | {_ATTACHED[n]: text for n, text in given.items()}
        rows = pa.Table.from_pylist([row], _STORED)
        self.follower.add(rows, write_part(self._store, schema.LIST_COLUMNS_FOLDER, now, rows))

    def submitted_by(self, name: str) -> list[str]:
        """The URIs that a key has asked about."""
        return list(self._attached(name)["uri"].unique().to_pylist())

    def about(self, rows: Sequence[Mapping[str, Any]], only_of: str | None = None) -> list[Row]:
        """`schema.FOR_CASES`, for each row. With `only_of`, no other key's attachment shows."""
        stored = self._attached(only_of)
        uris = pa.array([row["uri"] for row in rows], pa.string())
        stored = stored.filter(pc.is_in(stored["uri"], uris)).sort_by("committed_at")
        latest = {each["uri"]: each for each in stored.to_pylist()}
        return [
            {name: latest.get(row["uri"], {}).get(column) for name, column in _ATTACHED.items()}
            | {"review_url": self._review_url(row), "matches_fake": fake}
            for row, fake in zip(rows, self.fakes_matched(rows), strict=True)
        ]

    def fakes_matched(self, rows: Sequence[Mapping[str, Any]]) -> list[str | None]:
        """For each, the SHA-256 of the nearest other video that is labelled fake, if one matches.

        Not its name, which would stay in another video's webhook after it was forgotten.
        """
        fakes = [
            vars(e) for h in self.labels.histories() if h.label == "fake" for e in h.entries[:1]
        ]
        if not (fakes and rows):
            return [None] * len(rows)
        known, held = self.footage.of(fakes), self.footage.of(rows)
        found = []
        for place, row in enumerate(rows):
            query = unpacked(row["footage"]) if "footage" in row else held.of(place)
            others = [
                m
                for m in known.near(query, radius_among(len(fakes))).values()
                if m.uri != row["uri"]
            ]
            nearest = min(others, key=lambda match: match.distance, default=None)
            found.append((nearest.sha256 or nearest.version) if nearest else None)
        return found

    def _review_url(self, row: Mapping[str, Any]) -> str | None:
        run = run_id(row["model_hash"], row["settings_id"])
        return self._public_url and f"{self._public_url}/?run={run}&video={row['result_id']}"

    def _attached(self, only_of: str | None) -> pa.Table:
        stored = pa.concat_tables(self._held.parts)
        if only_of is None:
            return stored
        return stored.filter(pc.equal(stored[_ATTACHED["submitted_by"]], only_of))

    def _add(self, rows: pa.Table, name: str) -> None:
        self._held.add(rows.filter(rows[_ATTACHED["submitted_by"]].is_valid()), name)


def with_metadata_parsed(row: Row) -> Row:
    """A --list may have a column of that name too, with any text in it."""
    try:
        return row | {"metadata": json.loads(row["metadata"])}
    except (TypeError, ValueError):
        return row
