"""An output's current rows in SQLite, so that a server answers as fast of a million as of ten."""

import logging
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from facesift.core.errors import FacesiftError
from facesift.results import export, schema
from facesift.results.parts import part_names, read_parts
from facesift.results.thresholds import Thresholds
from facesift.storage.store import Store

Row = dict[str, Any]

_REFRESH_S = 3
_ROWS_AT_ONCE = 2000  # so that a large file keeps no request waiting
_NAMES = schema.VIDEOS.names
_COLUMNS = ", ".join(_NAMES)
_TABLES = f"""
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -64000;
    CREATE TABLE videos (id INTEGER PRIMARY KEY, {_COLUMNS}, file);
    CREATE UNIQUE INDEX by_uri ON videos (uri, model_hash, settings_id);
    CREATE INDEX by_score ON videos (model_hash, settings_id, score DESC, uri);
    CREATE INDEX by_status ON videos (model_hash, settings_id, status, score DESC, uri);
    CREATE INDEX by_result ON videos (result_id);
    CREATE INDEX by_content ON videos (sha256);
    CREATE INDEX by_file ON videos (file);
"""
# An equal row has been moved by a compaction, and takes the name of its new file.
_ADD = f"""
    INSERT INTO videos ({_COLUMNS}, file) VALUES ({"?, " * len(_NAMES)} ?)
    ON CONFLICT DO UPDATE SET {", ".join(f"{n} = excluded.{n}" for n in (*_NAMES, "file"))}
    WHERE (excluded.committed_at, excluded.result_id) >= (committed_at, result_id)
"""
# As SQLite holds them.
_STORED = pa.schema(
    field.with_type(pa.int64())
    if pa.types.is_timestamp(field.type) or pa.types.is_boolean(field.type)
    else field
    for field in schema.VIDEOS
)

_log = logging.getLogger("facesift")


class ResultIndex:
    """It lives in a temporary file, and follows other jobs, `compact` and `forget`."""

    def __init__(self, store: Store) -> None:
        self.store, self.thresholds = store, Thresholds(store)
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_TABLES)
        self._lock, self._refreshing = threading.Lock(), threading.Lock()
        self._files: dict[str, int] = {}
        self._files_seen = 0
        self._closed = threading.Event()
        self.problem: str | None = None  # why it is out of date
        self.refresh()
        threading.Thread(target=self._follow, daemon=True).start()

    def select(self, clauses: str, values: Sequence[Any] = ()) -> list[Row]:
        """Rows as the exports have them. `clauses` follow FROM, and hold no user's text."""
        with self.database() as database:
            found = database.execute(f"SELECT {_COLUMNS} FROM videos {clauses}", values).fetchall()
        stored = pa.Table.from_pylist([dict(zip(_NAMES, r, strict=True)) for r in found], _STORED)
        rows = export.iterate(stored.cast(schema.VIDEOS))
        return [row | {"flagged": self.thresholds.is_flagged(row)} for row in rows]

    @contextmanager
    def database(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._database
            except sqlite3.OperationalError as error:
                raise FacesiftError(
                    f"Cannot keep the index of results in the temporary folder ({error}); free "
                    "some space there or set TMPDIR."
                ) from error

    def add(self, rows: pa.Table, name: str) -> None:
        with self._lock:
            self._files_seen += 1
            file = self._files_seen
        for batch in rows.cast(_STORED).to_batches(_ROWS_AT_ONCE):
            columns = [column.to_pylist() for column in batch.columns]
            with self.database() as database:
                database.executemany(_ADD, zip(*columns, [file] * len(batch), strict=True))
        self._files[name] = file

    def refresh(self) -> None:
        with self._refreshing:
            known, is_whole = set(self._files), True
            names = part_names(self.store, schema.VIDEOS_FOLDER)
            new = [name for name in names if name not in self._files]
            for name, rows in read_parts(self.store, schema.VIDEOS_FOLDER, new, schema.VIDEOS):
                if rows is None:
                    is_whole = False  # its rows are in a file that is newer than our listing
                else:
                    self.add(rows, name)
            for name in known.difference(names) if is_whole else ():
                with self.database() as database:
                    database.execute("DELETE FROM videos WHERE file = ?", [self._files.pop(name)])

    def close(self) -> None:
        self._closed.set()

    def _follow(self) -> None:
        while not self._closed.wait(_REFRESH_S + len(self._files) / 1000):
            try:
                self.refresh()
                self.problem = None
            except FacesiftError as error:
                if self.problem != str(error):
                    _log.error("%s", error)
                self.problem = str(error)
