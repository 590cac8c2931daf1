"""Result rows as CSV and JSON."""

import csv
import json
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, TextIO

import pyarrow as pa

from facesift.core.spreadsheets import guard
from facesift.results.schema import FEW_TEXTS

_TEXTS = (pa.string(), pa.large_string(), FEW_TEXTS)


def iterate(table: pa.Table) -> Iterator[dict[str, Any]]:
    names = table.column_names
    return (dict(zip(names, row, strict=True)) for row in _rows(table, str))


def write_csv(table: pa.Table, out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(map(guard, table.column_names))
    writer.writerows(_rows(table, guard))


def write_json(table: pa.Table, out: TextIO) -> None:
    out.write("[")
    for place, row in enumerate(iterate(table)):
        out.write(("," if place else "") + "\n  " + json.dumps(row))
    out.write("\n]\n")


def _rows(table: pa.Table, written: Callable[[str], str]) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(4096):
        yield from zip(*(_values(column, written) for column in batch.columns), strict=True)


def _values(column: pa.Array, written: Callable[[str], str]) -> list[Any]:
    """Most columns of text or times hold few distinct values, and each is written once."""
    is_time = pa.types.is_timestamp(column.type)
    if not is_time and column.type not in _TEXTS:
        return list(column.to_pylist())
    coded = column.dictionary_encode()
    write: Callable[[Any], str] = datetime.isoformat if is_time else written
    distinct = [None if each is None else write(each) for each in coded.dictionary.to_pylist()]
    return [None if at is None else distinct[at] for at in coded.indices.to_pylist()]
