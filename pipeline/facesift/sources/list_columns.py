"""What a list says of each video besides where it is."""

import json
import os
from collections.abc import Container, Sequence
from functools import lru_cache
from itertools import zip_longest

from facesift.core.spreadsheets import unguard
from facesift.storage.uris import is_s3, itself_and_folders, uri_to_path

Columns = dict[str, str]

_BETWEEN_VALUES = " | "


class ColumnsByPlace:
    """A folder's columns are those of every video in it that has none of its own."""

    def __init__(self) -> None:
        self._rows: dict[str, list[Columns]] = {}

    def add(self, entry: str, columns: Columns) -> None:
        if columns:
            place = entry if is_s3(entry) else os.path.realpath(entry)
            self._rows.setdefault(place.removesuffix("/"), []).append(columns)

    def of(self, uri: str) -> Columns:
        """A video that is listed several times keeps each distinct value."""
        for place in itself_and_folders(uri_to_path(uri)) if self._rows else ():
            if rows := self._rows.get(place.removesuffix("/")):
                return rows[0] if len(rows) == 1 else _merged(rows)
        return {}


def other_columns(header: Sequence[str], cells: Sequence[str], used: Container[object]) -> Columns:
    """Those whose places are not `used`. One with no heading counts only where it has a value."""
    names = _distinct(tuple(header), max(len(header), len(cells)))
    return {
        name: cell
        for at, (name, heading, cell) in enumerate(zip_longest(names, header, cells, fillvalue=""))
        if at not in used and (heading or cell)
    }


def as_text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return "" if value is None else str(value)


@lru_cache
def _distinct(header: tuple[str, ...], count: int) -> list[str]:
    names: dict[str, None] = {}
    for number, heading in zip_longest(range(1, count + 1), header):
        name = unguard(heading) if heading else f"column_{number}"
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)


def _merged(rows: list[Columns]) -> Columns:
    names = dict.fromkeys(name for row in rows for name in row)
    values = {name: dict.fromkeys(row[name] for row in rows if row.get(name)) for name in names}
    return {name: _BETWEEN_VALUES.join(each) for name, each in values.items()}
