"""The Parquet files that a table is made of."""

import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from facesift.core.errors import DamagedFileError, FacesiftError, one_line
from facesift.core.records import Indices
from facesift.results import migration, schema
from facesift.results.checksums import check_against_name, named_with_checksum
from facesift.results.copies import COPY_COLUMNS
from facesift.storage.prefetch import prefetched
from facesift.storage.store import Store

_NAME_TIME = "%Y%m%dT%H%M%S"
_FOR_EMBEDDINGS = {"use_dictionary": False, "use_byte_stream_split": ["embedding.list.element"]}
_UNIQUE = ("result_id", *COPY_COLUMNS)
_VIDEOS_PER_ROW_GROUP = 5000  # one is decoded to get one row
_ROWS_AT_ONCE, _FILES_AT_ONCE = 10_000, 500


class OvertakenError(Exception):
    """What was read has been erased or moved since. Start again."""


def name_prefix(stamp: datetime) -> str:
    """Names sort by time, so that what is new can be listed without the rest."""
    return stamp.strftime(_NAME_TIME)


def time_in_name(name: str) -> datetime | None:
    try:
        return datetime.strptime(name.partition("-")[0], _NAME_TIME).replace(tzinfo=UTC)
    except ValueError:
        return None


def part_names(store: Store, table: str, after: str = "") -> list[str]:
    return [
        name
        for name in store.names(table, after)
        if name.endswith(".parquet") and not name.startswith((".", "_"))
    ]


def write_part(store: Store, table: str, stamp: datetime, rows: pa.Table) -> str:
    """Returns the file's name. Rows that were read from the output need a `Rewriter` instead."""
    name, data = encode_part(table, stamp, rows)
    store.write(f"{table}/{name}", data)
    return name


def encode_part(table: str, stamp: datetime, rows: pa.Table) -> tuple[str, bytes]:
    """A new file's name and bytes."""
    options: dict[str, object] = {"compression": "zstd"}
    if table == schema.EMBEDDINGS_FOLDER:
        options |= _FOR_EMBEDDINGS
    if table == schema.VIDEOS_FOLDER:
        repeating = [name for name in rows.column_names if name not in _UNIQUE]
        options |= {"use_dictionary": repeating, "row_group_size": _VIDEOS_PER_ROW_GROUP}
    metadata = {schema.FORMAT_KEY: str(schema.FORMAT_VERSION)} | (rows.schema.metadata or {})
    sink = pa.BufferOutputStream()
    pq.write_table(rows.replace_schema_metadata(metadata), sink, **options)
    data = sink.getvalue().to_pybytes()
    return named_with_checksum(f"{name_prefix(stamp)}-{uuid.uuid4().hex[:12]}.parquet", data), data


def read_parts(
    store: Store, table: str, names: Iterable[str], columns: pa.Schema | None
) -> Iterator[tuple[str, pa.Table | None]]:
    """None for a file that has been replaced since it was listed. No `columns` means its own."""

    def read(name: str) -> tuple[str, pa.Table | None]:
        path = f"{table}/{name}"
        try:
            return name, _decode(store.read(path), store.location(path), columns)
        except FileNotFoundError:
            return name, None

    return prefetched(read, names, lambda part: part[1].get_total_buffer_size() if part[1] else 0)


def read_places(
    store: Store, files: pa.ChunkedArray, places: pa.ChunkedArray, columns: pa.Schema
) -> pa.Table:
    """The rows at these places of these `videos` files. Raises `OvertakenError`."""
    wanted = pa.table({"file": files, "place": places, "asked": np.arange(len(places))})
    by_file = wanted.group_by("file").aggregate([("place", "list"), ("asked", "list")])
    paths = [f"{schema.VIDEOS_FOLDER}/{name}" for name in by_file["file"].to_pylist()]
    try:
        each = zip(paths, prefetched(store.read, paths, len), by_file["place_list"], strict=True)
        parts = [
            _decode(data, store.location(path), columns, own.values.to_numpy())
            for path, data, own in each
        ]
    except FileNotFoundError as error:
        raise OvertakenError from error
    asked = by_file["asked_list"].combine_chunks().flatten()
    return pa.concat_tables([columns.empty_table(), *parts]).take(np.argsort(asked))


def read_named(
    store: Store,
    table: str,
    columns: pa.Schema | None,
    seen: set[str] | None = None,
    after: str = "",
) -> Iterator[tuple[str, pa.Table]]:
    """Every file that is not in `seen`, to which it is added. Compaction can make rows repeat."""
    seen = set() if seen is None else seen
    is_whole = False
    while not is_whole:
        is_whole = True
        names = [name for name in part_names(store, table, after) if name not in seen]
        for name, part in read_parts(store, table, names, columns):
            seen.add(name)
            if part is None:
                is_whole = False  # its rows are in a file that is newer than our listing
            else:
                yield name, part


def read_table(store: Store, table: str, columns: pa.Schema | None) -> Iterator[pa.Table]:
    return (part for _, part in read_named(store, table, columns))


def batches(parts: Iterable[pa.Table], columns: pa.Schema) -> Iterator[pa.Table]:
    """A watcher's files hold a row each, which is too few to work on. There is always one."""
    waiting, count = [columns.empty_table()], 0
    for part in parts:
        waiting.append(part)
        count += len(part)
        if count >= _ROWS_AT_ONCE or len(waiting) > _FILES_AT_ONCE:
            yield pa.concat_tables(waiting)
            waiting, count = waiting[:1], 0
    yield pa.concat_tables(waiting)


def _decode(
    data: bytes, path: str, columns: pa.Schema | None, places: Indices | None = None
) -> pa.Table:
    """A column that is newer than the file is null, unless it follows from the others."""
    check_against_name(path, data)
    try:
        footer = pq.read_metadata(file := pa.BufferReader(data))
        version = (footer.metadata or {}).get(schema.FORMAT_KEY)
        if version is None:
            raise FacesiftError(f"{path} was not written by facesift; move it elsewhere.")
        if int(version) > schema.FORMAT_VERSION:
            raise FacesiftError(f"{path} was written by a newer facesift; upgrade to read it.")
        few = {field.name for field in columns or () if field.type == schema.FEW_TEXTS}
        few.intersection_update(footer.schema.names)
        part = pq.ParquetFile(file, metadata=footer, read_dictionary=[*few], pre_buffer=False)
        if columns is None:
            return _read(part, None, places)
        table = _read(part, columns.names, places)
        for name, (sources, rule) in migration.DERIVED.items():
            if name in columns.names and name not in table.column_names:
                given = _filled(_read(part, sources, places), schema.of_videos(*sources))
                values = map(rule, *given.to_pydict().values())
                table = table.append_column(name, pa.array(values, pa.string()))
        return table if table.schema == columns else _filled(table, columns)
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        raise DamagedFileError(path, one_line(error)) from error


def _filled(rows: pa.Table, columns: pa.Schema) -> pa.Table:
    held = dict(zip(rows.column_names, rows.columns, strict=True))
    filled = [
        held[field.name] if field.name in held else pa.nulls(len(rows), field.type)
        for field in columns
    ]
    return pa.Table.from_arrays(filled, schema=columns)


def _read(part: pq.ParquetFile, names: list[str] | None, places: Indices | None) -> pa.Table:
    if places is None:
        return part.read(names, use_threads=False)
    sizes = [part.metadata.row_group(group).num_rows for group in range(part.num_row_groups)]
    group_of = np.repeat(range(len(sizes)), sizes)
    groups = np.unique(group_of[places])
    rows = part.read_row_groups(groups.tolist(), names, use_threads=False)
    return rows.take(np.searchsorted(np.flatnonzero(np.isin(group_of, groups)), places))
