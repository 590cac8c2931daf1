"""The Parquet files that a table is made of."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from facesift.errors import FacesiftError, one_line
from facesift.results import schema
from facesift.storage.store import Store

T = TypeVar("T")

_READS_AT_ONCE = 8


def part_names(store: Store, table: str) -> list[str]:
    return [
        f"{table}/{name}"
        for name in store.names(table)
        if name.endswith(".parquet") and not name.startswith((".", "_"))
    ]


def encode(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return bytes(sink.getvalue())


def read_part(store: Store, name: str, columns: pa.Schema) -> pa.Table:
    """A column that is newer than the file is null."""
    data, path = store.read(name), store.location(name)
    try:
        part = pq.ParquetFile(pa.BufferReader(data))
        version = (part.metadata.metadata or {}).get(schema.FORMAT_KEY)
        if version is None:
            raise FacesiftError(f"{path} was not written by facesift; move it elsewhere.")
        if int(version) > schema.FORMAT_VERSION:
            raise FacesiftError(f"{path} was written by a newer facesift; upgrade to read it.")
        table = part.read(columns.names, use_threads=False)
        held = dict(zip(table.column_names, table.columns, strict=True))
        filled = [held.get(field.name, pa.nulls(len(table), field.type)) for field in columns]
        return pa.Table.from_arrays(filled, schema=columns)
    except (OSError, pa.ArrowException) as error:
        raise FacesiftError(
            f"Cannot read {path} ({one_line(error)}); restore it, or remove it and screen again."
        ) from error


def read_ahead(read: Callable[[str], T], names: Iterable[str]) -> Iterator[T]:
    """In order, a few at once: from S3, most of the time goes on waiting for each answer."""
    with ThreadPoolExecutor(_READS_AT_ONCE) as threads:
        running: deque[Future[T]] = deque()
        for name in names:
            running.append(threads.submit(read, name))
            if len(running) == _READS_AT_ONCE:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
