"""The rows that a learned model lacks, in a temporary file: memory does not grow with them."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.errors import FacesiftError
from facesift.core.records import Floats

Row = dict[str, Any]

_ROWS_AT_ONCE = 5_000
_COLUMNS = "uri, settings_id, stamp, version, is_scored, result_id, row"
_TABLES = f"""
    PRAGMA journal_mode = OFF;
    CREATE TABLE own ({_COLUMNS}, PRIMARY KEY (uri, settings_id));
    CREATE TABLE work ({_COLUMNS}, PRIMARY KEY (uri, settings_id), UNIQUE (result_id));
    CREATE TABLE embeddings (result_id PRIMARY KEY, halves);
"""
_ADD_IF_LATEST = """
    REPLACE INTO {table} SELECT :uri, :settings_id, :stamp, :version, :is_scored, :result_id, :row
    WHERE NOT EXISTS (
        SELECT 1 FROM {table} WHERE uri = :uri AND settings_id = :settings_id
        AND (stamp, result_id) >= (:stamp, :result_id)
    )
"""
_DROP_UP_TO_DATE = """
    DELETE FROM work WHERE EXISTS (
        SELECT 1 FROM own WHERE own.uri = work.uri AND own.settings_id = work.settings_id
        AND (own.stamp >= work.stamp OR own.is_scored AND own.version = work.version)
    )
"""
_ADD_EMBEDDINGS = """
    INSERT OR IGNORE INTO embeddings SELECT result_id, ? FROM work WHERE result_id = ? AND is_scored
"""
_FIND = "SELECT row, halves FROM work JOIN embeddings USING (result_id) WHERE result_id = ?"


class Worklist:
    def __init__(self, model_hash: str, bases: Sequence[str]) -> None:
        self._model_hash, self._bases = model_hash, bases
        self._index = sqlite3.connect("")
        self._index.executescript(_TABLES)

    def __len__(self) -> int:
        return int(self._index.execute("SELECT count(*) FROM work").fetchone()[0])

    def fill(self, videos: Iterable[pa.Table]) -> int:
        """With each video's latest row of any base. Returns how many need no new row."""
        is_ours = pc.field("model_hash").isin([self._model_hash, *self._bases])
        for rows in (b for part in videos for b in part.filter(is_ours).to_batches(_ROWS_AT_ONCE)):
            stamps = rows["committed_at"].cast(pa.int64()).to_pylist()
            for row, stamp in zip(rows.to_pylist(), stamps, strict=True):
                is_own = row["model_hash"] == self._model_hash
                about = {"stamp": stamp, "is_scored": row["score"] is not None}
                about["row"] = None if is_own else pickle.dumps(row)
                table = "own" if is_own else "work"
                self._index.execute(_ADD_IF_LATEST.format(table=table), row | about)
        return self._index.execute(_DROP_UP_TO_DATE).rowcount

    def add_embeddings(self, by_result: Iterable[tuple[str, Floats]]) -> None:
        halves = ((each.astype(np.float16).tobytes(), result_id) for result_id, each in by_result)
        self._index.executemany(_ADD_EMBEDDINGS, halves)

    def take(self, result_id: str) -> tuple[Row, Floats] | None:
        """Only once, because during a compaction two files may hold the same faces."""
        if not (found := self._index.execute(_FIND, (result_id,)).fetchone()):
            return None
        self._index.execute("DELETE FROM embeddings WHERE result_id = ?", (result_id,))
        row = pickle.loads(found[0])
        embeddings = np.frombuffer(found[1], np.float16).reshape(-1, row["embedding_size"])
        return row, embeddings.astype(np.float32)

    def unscored(self) -> Iterator[Row]:
        for (row,) in self._index.execute("SELECT row FROM work WHERE NOT is_scored"):
            yield pickle.loads(row)

    @contextmanager
    def saying_if_full(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise FacesiftError(
                f"Cannot keep the videos to rank in the temporary folder ({error}); free some "
                "space there or set TMPDIR, then run `facesift rerank`."
            ) from error

    def close(self) -> None:
        self._index.close()
