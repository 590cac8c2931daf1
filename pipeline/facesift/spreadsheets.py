"""Tables in text, as people type them and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from facesift.errors import FacesiftError

SEPARATORS = ",;\t|"
ROWS_BEFORE_HEADER = 20

# Each column's name, and the headings that mean it, the preferred first.
Headings = Mapping[str, Sequence[str]]
Record = tuple[int, dict[str, str]]  # the line, and the value in each column that the table has


@contextmanager
def reading(path: Path) -> Iterator[str]:
    """The file's text. Go through its records inside the block, for clear errors."""
    try:
        yield path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise FacesiftError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise FacesiftError(f"{path} is not CSV in UTF-8; save it as 'CSV UTF-8'.") from error


def records(text: str, headings: Headings, required: Collection[str]) -> Iterator[Record] | None:
    """The rows under the header, or None if there is none. The separator is what reveals it."""
    for separator in SEPARATORS:
        table = rows(text, separator)
        for _, cells in islice(table, ROWS_BEFORE_HEADER):
            if columns := find_columns(cells, headings, required):
                return (
                    (line, {name: "".join(row[at : at + 1]) for name, at in columns.items()})
                    for line, row in table
                    if not find_columns(row, headings, required)  # where two files were joined
                )
    return None


def rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells


def find_columns(cells: list[str], headings: Headings, required: Collection[str]) -> dict[str, int]:
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    columns = {
        column: names.index(spelling)
        for column, spellings in headings.items()
        for spelling in reversed(spellings)  # so that the first spelling wins
        if spelling in names
    }
    return columns if columns.keys() >= set(required) else {}
