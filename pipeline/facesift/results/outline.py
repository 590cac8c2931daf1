"""A few numbers for each current row, for outputs that are too large to hold."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from facesift.core.records import Indices
from facesift.results import schema
from facesift.results.current import hashes, latest, times_of
from facesift.results.digests import DIGESTS, as_numbers
from facesift.results.parts import batches, read_named, read_places
from facesift.results.rewriting import OvertakenError
from facesift.storage.store import Store

_KEPT = ["score", "peak_score", "status", "committed_at"]
_READ = pa.schema(
    [*schema.of_videos("model_hash", "settings_id", *_KEPT, compactly=True), *DIGESTS]
)


class Outline:
    """`rows` has each one's scores, status and time, its `place`, and its `run` and `content`
    as hashes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._names: list[str] = []
        self._starts = [0]
        rows = pa.concat_tables(map(_outlined, batches(self._parts(), _READ)))
        places = np.sort(latest(rows["key"].to_numpy(), times_of(rows), self._result_ids))
        rows = rows.drop_columns("key")
        self.rows = (rows if len(places) == len(rows) else rows.take(places)).append_column(
            "place", [places]
        )

    def whole_rows(self, places: Indices, columns: pa.Schema = schema.VIDEOS) -> Iterator[pa.Table]:
        """In batches, in the order of `places`, which must ascend. Raises `OvertakenError`."""
        files, firsts = np.unique(
            np.searchsorted(self._starts, places, side="right") - 1, return_index=True
        )
        wanted = {
            self._names[file]: own - self._starts[file]
            for file, own in zip(files, np.split(places, firsts)[1:], strict=True)
        }
        try:
            parts = read_places(self._store, schema.VIDEOS_FOLDER, wanted, columns)
            yield from batches(parts, columns)
        except FileNotFoundError as error:
            raise OvertakenError from error

    def _result_ids(self, places: Indices) -> pa.ChunkedArray:
        return pa.concat_tables(self.whole_rows(places, schema.of_videos("result_id")))["result_id"]

    def _parts(self) -> Iterator[pa.Table]:
        for name, part in read_named(self._store, schema.VIDEOS_FOLDER, _READ):
            self._names.append(name)
            self._starts.append(self._starts[-1] + len(part))
            yield part


def _outlined(rows: pa.Table) -> pa.Table:
    run = hashes(rows["model_hash"]) ^ ~hashes(rows["settings_id"]) * 3
    uri, content = (as_numbers(rows[name]) for name in DIGESTS.names)
    hashed = {"run": run, "key": run ^ uri, "content": content}
    return pa.table({name: rows[name] for name in _KEPT} | hashed)
