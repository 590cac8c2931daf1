"""Tables in text, as people type them and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from facesift.core.errors import FacesiftError

SEPARATORS = ",;\t|"
_ROWS_BEFORE_HEADER = 20
_END = "\uffff"  # no text holds it, so a cell that ends in it has swallowed the rest of the file

# What acts on a terminal or reverses text. A quoted cell may hold a tab or a line break.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ESCAPE = re.compile(r"\\u\{([0-9a-f]{1,4})\}")
# A spreadsheet that parts cells at semicolons or tabs finds more of them inside ours.
_CELL_START, _FORMULA = r"(^|[;\t\n])", r"""(?=[ "']*[=+\-@])"""
_UNGUARDED, _GUARDED = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")

# Each column's name, and the headings that mean it, the preferred first.
Headings = Mapping[str, Sequence[str]]
Record = tuple[int, dict[str, str]]  # the line, and the value in each column that the table has


def guard(text: str) -> str:
    """A cell that no spreadsheet runs and no terminal obeys. The report's script does the same."""
    return _UNGUARDED.sub(r"\1'", _CONTROL.sub(lambda found: f"\\u{{{ord(found[0]):x}}}", text))


def unguard(cell: str) -> str:
    def restore(escape: re.Match[str]) -> str:
        letter = chr(int(escape[1], 16))
        return letter if _CONTROL.match(letter) else escape[0]

    return _ESCAPE.sub(restore, _GUARDED.sub(r"\1", cell))


@contextmanager
def reading(path: Path) -> Iterator[str]:
    """The file's text. Go through its records inside the block, for clear errors."""
    try:
        yield path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise FacesiftError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise FacesiftError(f"{path} is not CSV in UTF-8; save it as 'CSV UTF-8'.") from error


class Header(NamedTuple):
    cells: list[str]
    columns: dict[str, int]  # the places of those that were looked for

    def values(self, cells: list[str]) -> dict[str, str]:
        return {name: "".join(cells[at : at + 1]) for name, at in self.columns.items()}


def records(text: str, headings: Headings, required: Collection[str]) -> Iterator[Record] | None:
    """The rows under the header, or None if there is none."""
    table = under_header(text, headings, required)
    return None if table is None else ((line, head.values(cells)) for line, head, cells in table)


def under_header(
    text: str,
    headings: Headings,
    required: Collection[str],
    may_be_header: Callable[[list[str]], bool] = bool,
) -> Iterator[tuple[int, Header, list[str]]] | None:
    """Each row's line, header and cells. The separator is what reveals the header."""

    def as_header(cells: list[str]) -> Header | None:
        columns = find_columns(cells, headings, required)
        return Header(cells, columns) if columns and may_be_header(cells) else None

    def under(
        header: Header, table: Iterator[tuple[int, list[str]]]
    ) -> Iterator[tuple[int, Header, list[str]]]:
        for line, cells in table:
            # Where two files were joined. One word, such as "video", may well be a value.
            later = as_header(cells)
            if later and (len(required) > 1 or later.columns == header.columns):
                header = later
            else:
                yield line, header, cells

    for separator in SEPARATORS:
        table = rows(text, separator)
        for _, cells in islice(table, _ROWS_BEFORE_HEADER):
            if header := as_header(cells):
                return under(header, table)
    return None


def rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines = chain(io.StringIO(text, newline=None), [_END])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    for row in reader:
        if row == [_END]:
            return
        if row and row[-1].endswith(_END):
            raise FacesiftError(f"A quote that opens on line {line} is never closed; close it.")
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells
        line = reader.line_num + 1


def find_columns(cells: list[str], headings: Headings, required: Collection[str]) -> dict[str, int]:
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    columns = {
        column: names.index(spelling)
        for column, spellings in headings.items()
        for spelling in reversed(spellings)  # so that the first spelling wins
        if spelling in names
    }
    return columns if columns.keys() >= set(required) else {}
