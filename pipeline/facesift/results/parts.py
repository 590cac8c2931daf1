"""The Parquet files that a table is made of."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from facesift.core.errors import DamagedFileError, FacesiftError, one_line
from facesift.core.records import Indices
from facesift.results import migration, schema
from facesift.results.checksums import check_against_name, has_checksum, named_with_checksum
from facesift.results.copies import COPY_COLUMNS
from facesift.results.digests import DIGESTS, digests_of
from facesift.storage.prefetch import prefetched
from facesift.storage.store import Store

_NAME_TIME = "%Y%m%dT%H%M%S"
_FOR_EMBEDDINGS = {"use_dictionary": False, "use_byte_stream_split": ["embedding.list.element"]}
_UNIQUE = ("result_id", *COPY_COLUMNS, *DIGESTS.names)
_COPY_SCHEMA = schema.of_videos(*COPY_COLUMNS)
_VIDEOS_PER_ROW_GROUP = 5000  # one is decoded to get one row
_ROWS_AT_ONCE, _FILES_AT_ONCE = 10_000, 500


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
        rows = rows.select([name for name in rows.column_names if name not in DIGESTS.names])
        for name, column in digests_of(_filled(rows, _COPY_SCHEMA)).items():
            rows = rows.append_column(name, column)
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

    def fetch(name: str) -> tuple[str, bytes | None]:
        try:
            return name, store.read(f"{table}/{name}")
        except FileNotFoundError:
            return name, None

    for name, data in prefetched(fetch, names, lambda file: len(file[1] or b"")):
        path = store.location(f"{table}/{name}")
        yield name, None if data is None else _decode(data, path, columns)


def read_places(
    store: Store, table: str, places: Mapping[str, Indices], columns: pa.Schema
) -> Iterator[pa.Table]:
    """Some rows of each of these files, in ascending order. Raises `FileNotFoundError`."""
    files = prefetched(store.read, [f"{table}/{name}" for name in places], len)
    for name, data in zip(places, files, strict=True):
        yield _decode(data, store.location(f"{table}/{name}"), columns, places[name])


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


def read_table(
    store: Store,
    table: str,
    columns: pa.Schema | None,
    seen: set[str] | None = None,
    after: str = "",
) -> Iterator[pa.Table]:
    """`read_named`, without the names."""
    return (part for _, part in read_named(store, table, columns, seen, after))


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
        few = [field.name for field in columns or () if field.type == schema.FEW_TEXTS]
        part = pq.ParquetFile(pa.BufferReader(data), read_dictionary=few, pre_buffer=False)
        version = (part.metadata.metadata or {}).get(schema.FORMAT_KEY)
        if version is None:
            raise FacesiftError(f"{path} was not written by facesift; move it elsewhere.")
        if int(version) > schema.FORMAT_VERSION:
            raise FacesiftError(f"{path} was written by a newer facesift; upgrade to read it.")
        if columns is None:
            return _read(part, None, places)
        table = _read(part, columns.names, places)
        if table.schema == columns and has_checksum(path):
            return table
        derived = {}
        if "cause" in columns.names and "cause" not in table.column_names:
            derived["cause"] = migration.causes_of(_read(part, migration.SOURCES_OF_CAUSE, places))
        if DIGESTS.names[0] in columns.names:
            derived |= digests_of(_filled(_read(part, COPY_COLUMNS, places), _COPY_SCHEMA))
        return _filled(table, columns, **derived)
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        raise DamagedFileError(path, one_line(error)) from error


def _filled(rows: pa.Table, columns: pa.Schema, **derived: pa.Array) -> pa.Table:
    held = dict(zip(rows.column_names, rows.columns, strict=True)) | derived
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
