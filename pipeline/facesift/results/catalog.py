"""The one reader of current rows. Commands, the API and the pages all ask it, in DuckDB's SQL.

DuckDB reads no file. `parts.py` checks and migrates each, and the rows stay in memory as Arrow.
"""

import threading
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facesift.results import export, schema
from facesift.results.copies import COPY_COLUMNS, contents
from facesift.results.following import Follower, HeldRows
from facesift.results.parts import read_places
from facesift.results.runs import Run
from facesift.results.verdict import JUDGED_BY, Judge, Thresholds, explained
from facesift.storage.store import Store

Row = dict[str, Any]

_SEALED_OFF: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",  # a kill would leave videos' names there
}
_ALWAYS_HELD = {*schema.RULE_COLUMNS, *COPY_COLUMNS, *JUDGED_BY, "model", "settings", "cause"}

# Grouping by a hash first finds the few rows that the exact rule needs to look at.
_WITH_TWINS = """hash({0}, model_hash, settings_id) IN (
    SELECT hash({0}, model_hash, settings_id) AS key FROM stored GROUP BY key HAVING count(*) > 1
)"""
_SUPERSEDED = f"""
    SELECT id FROM stored WHERE {_WITH_TWINS.format("uri")}
    QUALIFY row_number() OVER (
        PARTITION BY uri, model_hash, settings_id ORDER BY committed_at DESC, result_id DESC
    ) > 1
"""
_COPIES = f"""
    SELECT id, count(*) OVER (PARTITION BY content, model_hash, settings_id) AS copies
    FROM stored WHERE is_current AND {_WITH_TWINS.format("content")}
"""
_RUNS = """
    SELECT arg_max(model, committed_at) AS model, model_hash, settings_id,
        first(settings) AS settings, count(*) AS videos, count(score) AS scored,
        min(committed_at) AS begun_at
    FROM videos GROUP BY model_hash, settings_id
    ORDER BY videos DESC, max(committed_at) DESC, model_hash, settings_id
"""


def folded(text: str) -> str:
    """As a search compares it: without case or accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each)).casefold()


class Catalog:
    """Queries read the table `videos`, which has an output's current rows. Threads may share it.

    Beside the columns of an export, it has `content`, which copies share, and `folded`, which is
    the uri as a search sees it if that is not ASCII. With fewer `columns` it takes less memory.
    """

    def __init__(self, store: Store, columns: Iterable[str] = schema.EXPORTED.names) -> None:
        self.store, self.thresholds = store, Thresholds(store)
        self.after_removal: Callable[[], None] = lambda: None
        self._wanted = {*_ALWAYS_HELD, *columns}
        self._held = schema.compactly(name for name in schema.VIDEOS.names if name in self._wanted)
        self._database, self._lock = duckdb.connect(config=_SEALED_OFF), threading.Lock()
        self._rows = HeldRows(self._extended(self._held.empty_table()).schema)
        self._stored: tuple[object, pa.Table] = None, None  # with the parts that it is made of
        self._judge: Judge | None = None
        self._runs: tuple[pa.Table | None, list[Row]] = None, []  # with the rows that they are of
        self.follower = Follower(store, schema.VIDEOS_FOLDER, self._held, self._add, self._remove)
        self.follower.refresh()

    def query(self, statement: str, *values: Any) -> pa.Table:
        """A user's text goes in `values`, one for each `?`, and never in the statement."""
        videos = "CREATE TEMP VIEW videos AS FROM stored WHERE is_current"
        return self._run(self._up_to_date(), f"{videos}; {statement}", *values)

    def rows(self, condition: str, *values: Any) -> list[Row]:
        """As the API gives them."""
        found = self.query(f"FROM videos WHERE {condition}", *values)
        return list(export.iterate(self.exported(found)))

    def rows_with(self, run: Run, column: str, values: Iterable[str | None]) -> dict[str, Row]:
        """By uri, the rows of one run that have one of these values in that column."""
        among = f"model_hash = ? AND settings_id = ? AND {column} IN (SELECT unnest(?::TEXT[]))"
        return {row["uri"]: row for row in self.rows(among, *run.key, list(values))}

    def runs(self) -> list[Run]:
        """Without their rows. The largest first, and of equals the latest."""
        if (known := self._runs)[0] is not (stored := self._up_to_date()):
            self._runs = known = stored, self.query(_RUNS).to_pylist()
        return [Run(**each) for each in known[1]]

    def exported(self, found: pa.Table) -> pa.Table:
        """Rows of `videos` with just the columns of an export. Those that are not held are read
        now, which raises `OvertakenError` if a compaction has moved them."""
        if lacking := [each for each in schema.SHARED if each.name not in self._wanted]:
            rest = read_places(self.store, found["file"], found["place"], pa.schema(lacking))
            for name in rest.column_names:
                found = found.append_column(name, rest[name])
        return explained(found).select(schema.EXPORTED.names).cast(schema.EXPORTED)

    def _run(self, stored: pa.Table, statement: str, *values: Any) -> pa.Table:
        with self._database.cursor() as cursor:
            return cursor.register("stored", stored).sql(statement, params=values).to_arrow_table()

    def _up_to_date(self) -> pa.Table:
        judge = self.thresholds.judge() if "verdict" in self._wanted else None
        with self._lock:
            if self._stored[0] is not (parts := self._rows.parts) or judge != self._judge:
                stored = self._with_rules_applied(pa.concat_tables(parts))
                self._stored = parts, judge.judged(stored) if judge else stored
                self._judge = judge
            return self._stored[1]

    def _with_rules_applied(self, stored: pa.Table) -> pa.Table:
        is_current, copies = np.ones(len(stored), bool), np.ones(len(stored), np.int64)
        stored = stored.append_column("id", [np.arange(len(stored))])
        is_current[self._run(stored, _SUPERSEDED)["id"].to_numpy()] = False
        stored = stored.append_column("is_current", [is_current])
        copied = self._run(stored, _COPIES)
        copies[copied["id"].to_numpy()] = copied["copies"].to_numpy()
        return stored.append_column("copies", [copies])

    def _add(self, rows: pa.Table, name: str) -> None:
        self._rows.add(self._extended(rows.select(self._held.names).cast(self._held)), name)

    def _extended(self, rows: pa.Table) -> pa.Table:
        beyond_ascii = pa.nulls(len(rows), pa.string())
        if not pc.all(pc.string_is_ascii(rows["uri"]), min_count=0).as_py():
            uris = rows["uri"].to_pylist()
            beyond_ascii = pa.array([None if uri.isascii() else folded(uri) for uri in uris])
        added = {
            "place": np.arange(len(rows), dtype=np.int32),
            "content": contents(rows),
            "folded": beyond_ascii,
        }
        return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | added)

    def _remove(self, names: set[str]) -> None:
        self._rows.remove(names)
        self.after_removal()
