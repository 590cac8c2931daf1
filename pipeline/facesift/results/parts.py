"""The Parquet files that a table is made of."""

import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq

from facesift.core.errors import DamagedFileError, FacesiftError, one_line
from facesift.results import migration, schema
from facesift.results.checksums import check_against_name, named_with_checksum
from facesift.storage.prefetch import prefetched
from facesift.storage.store import Store

_NAME_TIME = "%Y%m%dT%H%M%S"
_FOR_EMBEDDINGS = {"use_dictionary": False, "use_byte_stream_split": ["embedding.list.element"]}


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
    """Returns the file's name."""
    sink = pa.BufferOutputStream()
    options = _FOR_EMBEDDINGS if table == schema.EMBEDDINGS_FOLDER else {}
    pq.write_table(rows, sink, compression="zstd", **options)
    data = sink.getvalue().to_pybytes()
    name = named_with_checksum(f"{name_prefix(stamp)}-{uuid.uuid4().hex[:12]}.parquet", data)
    store.write(f"{table}/{name}", data)
    return name


def read_parts(
    store: Store, table: str, names: Iterable[str], columns: pa.Schema
) -> Iterator[tuple[str, pa.Table | None]]:
    """None for a file that a compaction has removed since it was listed."""

    def fetch(name: str) -> tuple[str, bytes | None]:
        try:
            return name, store.read(f"{table}/{name}")
        except FileNotFoundError:
            return name, None

    for name, data in prefetched(fetch, names):
        path = store.location(f"{table}/{name}")
        yield name, None if data is None else _decode(data, path, columns)


def read_table(
    store: Store, table: str, columns: pa.Schema, seen: set[str] | None = None, after: str = ""
) -> Iterator[pa.Table]:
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
                yield part


def _decode(data: bytes, path: str, columns: pa.Schema) -> pa.Table:
    """A column that is newer than the file is null, unless it follows from the others."""
    check_against_name(path, data)
    try:
        part = pq.ParquetFile(pa.BufferReader(data))
        version = (part.metadata.metadata or {}).get(schema.FORMAT_KEY)
        if version is None:
            raise FacesiftError(f"{path} was not written by facesift; move it elsewhere.")
        if int(version) > schema.FORMAT_VERSION:
            raise FacesiftError(f"{path} was written by a newer facesift; upgrade to read it.")
        table = part.read(columns.names, use_threads=False)
        held = dict(zip(table.column_names, table.columns, strict=True))
        if "cause" in columns.names and "cause" not in held:
            sources = part.read(migration.SOURCES_OF_CAUSE, use_threads=False)
            held["cause"] = migration.causes_of(sources)
        filled = [
            held[field.name] if field.name in held else pa.nulls(len(table), field.type)
            for field in columns
        ]
        return pa.Table.from_arrays(filled, schema=columns)
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        raise DamagedFileError(path, one_line(error)) from error
