"""Result rows as CSV and JSON."""

import csv
import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any, TextIO

import pyarrow as pa

from facesift.core.spreadsheets import guard


def iterate(table: pa.Table) -> Iterator[dict[str, Any]]:
    for batch in table.to_batches(4096):
        for row in batch.to_pylist():
            yield {k: v.isoformat() if isinstance(v, datetime) else v for k, v in row.items()}


def write_csv(table: pa.Table, out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(map(guard, table.column_names))
    writer.writerows(map(_inert, row.values()) for row in iterate(table))


def write_json(table: pa.Table, out: TextIO) -> None:
    out.write("[")
    for place, row in enumerate(iterate(table)):
        out.write(("," if place else "") + "\n  " + json.dumps(row))
    out.write("\n]\n")


def _inert(value: object) -> object:
    return guard(value) if isinstance(value, str) else value
