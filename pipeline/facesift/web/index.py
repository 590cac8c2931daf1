"""An output's current rows in SQLite, so that a server answers as fast of a million as of ten."""

import sqlite3
import threading
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import repeat
from typing import Any

import pyarrow as pa

from facesift.core.errors import FacesiftError
from facesift.results import schema
from facesift.results.copies import COPY_COLUMNS, content_of
from facesift.results.thresholds import Thresholds
from facesift.storage.store import Store
from facesift.web import index_tables as tables
from facesift.web.following import Follower

Row = dict[str, Any]
Values = Sequence[Any] | Mapping[str, Any]

_ROWS_AT_ONCE = 2000  # so that a large file keeps no request waiting
_EPOCH = datetime.fromtimestamp(0, UTC)
# As SQLite holds them.
_STORED = pa.schema(
    field.with_type(pa.int64())
    if pa.types.is_timestamp(field.type) or pa.types.is_boolean(field.type)
    else field
    for field in schema.VIDEOS
)
_NEXT_FOR_SEARCH = f"SELECT place FROM not_in_search ORDER BY place LIMIT {_ROWS_AT_ONCE}"


def folded(text: str) -> str:
    """As a search compares it."""
    return unicodedata.normalize("NFKC", text).casefold()


class ResultIndex:
    """It lives in a temporary file, and follows other jobs, `compact` and `forget`."""

    def __init__(self, store: Store) -> None:
        self.store, self.thresholds = store, Thresholds(store)
        self.after_removal: Callable[[], None] = lambda: None
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(tables.TABLES)
        self._lock = threading.Lock()
        self._runs: dict[tuple[str, ...], int] = {}
        self._follower = Follower(
            store, schema.VIDEOS_FOLDER, schema.VIDEOS, self._insert, self._delete
        )
        self.add, self.refresh = self._follower.add, self._follower.refresh
        self.refresh()
        with self.database() as database:
            database.executescript(tables.INDEXES)
        self._follower.start()

    @property
    def problem(self) -> str | None:
        """Why it is out of date."""
        return self._follower.problem

    def select(self, clauses: str, values: Values = (), **more: str) -> list[Row]:
        """Rows as the exports have them. `clauses` follow FROM, and hold no user's text.

        `more` names further columns, each by its SQL.
        """
        columns = {name: f"videos.{name}" for name in schema.VIDEOS.names} | more
        found = self.query(f"SELECT {', '.join(columns.values())} FROM videos {clauses}", values)
        rows = [dict(zip(columns, row, strict=True)) for row in found]
        for row in rows:
            row["committed_at"] = (_EPOCH + timedelta(microseconds=row["committed_at"])).isoformat()
            row["partial"] = None if row["partial"] is None else bool(row["partial"])
            row["flagged"] = self.thresholds.is_flagged(row)
        return rows

    def query(self, statement: str, values: Values = ()) -> list[Any]:
        with self.database() as database:
            return database.execute(statement, values).fetchall()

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

    def extend_search(self) -> bool:
        """Takes a few more rows into the search table, and says whether it now has all."""
        with self.database() as database:
            database.execute(
                f"""INSERT INTO search (rowid, name)
                SELECT place, coalesce(folded, uri) || '  ' FROM rows
                WHERE place IN ({_NEXT_FOR_SEARCH}) ORDER BY place"""
            )
            database.execute(f"DELETE FROM not_in_search WHERE place IN ({_NEXT_FOR_SEARCH})")
            database.commit()
            return not database.execute("SELECT 1 FROM not_in_search").fetchone()

    def close(self) -> None:
        self._follower.close()

    def _insert(self, rows: pa.Table, name: str) -> None:
        file = hash(name)
        for batch in rows.cast(_STORED).to_batches(_ROWS_AT_ONCE):
            held = batch.to_pydict()
            contents = map(hash, map(content_of, *(held[each] for each in COPY_COLUMNS)))
            names = [None if (plain := folded(uri)) == uri else plain for uri in held["uri"]]
            with self.database() as database:
                runs = [*map(self._run, *(held[each] for each in tables.OF_THE_RUN))]
                own = (held[each] for each in tables.OF_THE_ROW)
                database.executemany(tables.ADD, zip(*own, runs, contents, names, repeat(file)))

    def _run(self, model_hash: str, settings_id: str, settings: str) -> int:
        if (key := (model_hash, settings_id)) not in self._runs:
            self._runs[key] = number = len(self._runs)
            self._database.execute("INSERT INTO runs VALUES (?, ?, ?, ?)", [number, *key, settings])
        return self._runs[key]

    def _delete(self, names: set[str]) -> None:
        for name in names:
            self.query("DELETE FROM rows WHERE file = ?", [hash(name)])
        self.after_removal()
