"""The other columns of a `--list`, kept by `uri`. Each has the latest value given for it."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from facesift.results import schema
from facesift.results.parts import read_table, write_part
from facesift.storage.store import Store

PREFIX = "list_"
_FEW_VIDEOS = 1000
_KEYS = schema.of_videos("uri", "committed_at")


class ListColumnsWriter:
    """Stores only what is new, so that a rerun adds no file."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.waiting: dict[str, Mapping[str, str]] = {}  # by uri

    @cached_property
    def _stored(self) -> pa.Table:
        return joined(read_table(self._store, schema.LIST_COLUMNS_FOLDER, None))

    def commit(self) -> None:
        given, self.waiting = self.waiting, {}
        if not given:
            return
        changed = []
        stored = _latest_values(self._stored, pa.array(given, pa.string()))
        for (uri, columns), old in zip(given.items(), stored.to_pylist(), strict=True):
            row = {"uri": uri} | {PREFIX + name: text for name, text in _theirs(columns).items()}
            if len(row) > 1 and not row.items() <= old.items():
                changed.append(row)
        if changed:
            stamp = datetime.now(UTC)
            if newest := pc.max(self._stored["committed_at"]).as_py():
                stamp = max(stamp, newest + timedelta(microseconds=1))
            names = dict.fromkeys(name for row in changed for name in row if name != "uri")
            layout = pa.schema([*_KEYS, *((name, pa.string()) for name in names)])
            rows = pa.Table.from_pylist([row | {"committed_at": stamp} for row in changed], layout)
            write_part(self._store, schema.LIST_COLUMNS_FOLDER, stamp, rows)


def columns_of(uri: str, parts: Iterable[pa.Table]) -> dict[str, str]:
    """One video's, from parts of the table that hold all its rows."""
    (row,) = _latest_values(joined(parts), pa.array([uri])).drop_columns("uri").to_pylist() or [{}]
    return {name.removeprefix(PREFIX): text for name, text in row.items() if text}


def with_list_columns(store: Store, rows: pa.Table) -> tuple[pa.Table, list[str]]:
    """And their names. One that is also a name of ours starts with `list_`."""
    uris = rows["uri"].combine_chunks()
    parts = read_table(store, schema.LIST_COLUMNS_FOLDER, None)
    if len(uris) <= _FEW_VIDEOS:  # or sifting each file would cost more than holding it
        parts = (_only(part, uris) for part in parts)
    values = _latest_values(joined(parts), uris).drop_columns("uri")
    names = _free_names([name.removeprefix(PREFIX) for name in values.column_names])
    for name, column in zip(names, values.columns, strict=True):
        rows = rows.append_column(name, column)
    return rows, names


def _theirs(columns: Mapping[str, str]) -> Mapping[str, str]:
    """An export may be given as a list, and its results are not the user's columns."""
    if "result_id" not in columns or "model_hash" not in columns:
        return columns
    return {name: text for name, text in columns.items() if name not in schema.EXPORTED.names}


def _free_names(names: Sequence[str]) -> list[str]:
    """Spreadsheets and SQL take no notice of case."""
    taken, free = {*schema.EXPORTED.names, "rank"}, {}
    for given in sorted(names, key=lambda name: name.casefold() in taken):
        name = given
        while name.casefold() in taken:
            name = PREFIX + name
        taken.add(name.casefold())
        free[given] = name
    return [free[name] for name in names]


def joined(parts: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables([_KEYS.empty_table(), *parts], promote_options="default")


def _only(rows: pa.Table, uris: pa.Array) -> pa.Table:
    return rows.filter(pc.is_in(rows["uri"], uris))


def _latest_values(stored: pa.Table, uris: pa.Array) -> pa.Table:
    """A row for each of `uris`, null where no list gave a value."""
    stored = _only(stored, uris)
    stored = stored.take(pc.sort_indices(stored["committed_at"])[::-1])
    values = {"uri": uris}
    for name in stored.column_names[len(_KEYS) :]:
        given = stored.select(["uri", name]).drop_null()
        values[name] = given[name].take(pc.index_in(uris, given["uri"].combine_chunks()))
    return pa.table(values)
