"""`--list`: videos named in a text, CSV or Parquet file."""

import csv
import os
import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from facesift.core.errors import FacesiftError, one_line
from facesift.core.spreadsheets import SEPARATORS, Header, find_columns, rows, under_header, unguard
from facesift.sources.list_columns import Columns, ColumnsByPlace, as_text, other_columns
from facesift.sources.selection import VIDEO_EXTENSIONS, extension_of
from facesift.storage.store import open_store
from facesift.storage.uris import is_s3, s3_uri, split_s3_uri, uri_to_path, without_secrets

_HEADINGS = {
    "uri": ("uri", "s3uri", "s3url", "s3path", "path", "filepath", "url", "location", "file")
    + ("filename", "video", "videouri", "videopath", "uris", "paths", "files", "videos", "name"),
    # As in an S3 Inventory.
    "bucket": ("bucket",),
    "key": ("key",),
}
_LAYOUTS = (("bucket", "key"), ("uri",))
_COMMENT_MARKS = ("#", "```")


class Listed(NamedTuple):
    videos: list[str]  # S3 URIs and absolute paths, whether or not they exist
    other_lines: int  # headers, titles and comments
    columns: ColumnsByPlace


def read_list(list_file: str | os.PathLike[str]) -> Listed:
    """A bad line is refused at once."""
    name = os.fspath(list_file)
    data = _read(name)
    folder = None if is_s3(name) else os.path.dirname(os.path.abspath(name))
    found, columns = [], ColumnsByPlace()
    try:
        if data.startswith(b"PAR1"):
            file = pq.ParquetFile(pa.BufferReader(data))
            entries, count = _from_parquet(file, name), file.metadata.num_rows
        else:
            lines = re.split(r"\r\n?|\n", data.decode("utf-8-sig"))
            entries = _from_text(lines, name, folder)
            count = sum(bool(line.strip().strip(f'{SEPARATORS} "')) for line in lines)
        for entry, others in entries:
            if entry:
                found.append(_located(entry, folder, name))
                columns.add(found[-1], others)
    except (UnicodeDecodeError, csv.Error) as error:
        raise FacesiftError(
            f"{name} is neither Parquet nor text in UTF-8; save it as 'CSV UTF-8'."
        ) from error
    except pa.ArrowException as error:
        raise FacesiftError(f"Cannot read {name} ({one_line(error)}); write it again.") from error
    if not found:
        raise FacesiftError(f"{name} names no video; give one path or s3:// URI on each line.")
    return Listed(found, count - len(found), columns)


def _read(name: str) -> bytes:
    if "://" in name and not is_s3(name):
        raise FacesiftError(f"--list takes a file or an S3 URI; download {without_secrets(name)}.")
    folder, _, file = name.rpartition("/") if "://" in name else (".", "", name)
    try:
        return open_store(folder).read(file)
    except FileNotFoundError as error:
        raise FacesiftError(f"The list {name} does not exist; check the path.") from error


def _from_parquet(file: pq.ParquetFile, name: str) -> Iterator[tuple[str, Columns]]:
    names = file.schema_arrow.names
    layouts = [find_columns(names, _HEADINGS, layout) for layout in _LAYOUTS]
    columns = next(filter(None, layouts), {"uri": 0} if len(names) == 1 else None)
    if not columns:
        raise FacesiftError(f"{name} has no column called uri or path; rename the one to use.")
    header = Header(names, columns)
    for batch in file.iter_batches():
        for cells in zip(*(map(as_text, each.to_pylist()) for each in batch.columns), strict=True):
            yield _entry(header, list(cells))


def _from_text(lines: list[str], name: str, folder: str | None) -> Iterator[tuple[str, Columns]]:
    text = "\n".join(_without_comments(lines, folder))
    if "\0" in text:
        raise csv.Error("not text")

    def may_be_header(cells: list[str]) -> bool:
        """A lone heading does not count, since under it a comma in a name parts nothing."""
        has_video = any(_is_absolute(cell) or _is_video_name(cell) for cell in cells)
        return sum(map(bool, cells)) > 1 and not has_video and not _is_file(cells[0], folder)

    def is_title(entry: str) -> bool:
        is_path = _is_place(entry, folder) or ("/" in entry and " " not in entry)
        is_heading = entry.lower() in _HEADINGS["uri"] and not _is_file(entry, folder)
        return is_heading or not (is_path or _is_video_name(entry))

    for layout in _LAYOUTS:
        if (table := under_header(text, _HEADINGS, layout, may_be_header)) is not None:
            return (_entry(header, list(map(unguard, cells))) for _, header, cells in table)
    entries = (_in_line(line.strip(), name, folder) for line in text.split("\n"))
    return ((entry, {}) for entry in dropwhile(is_title, entries))


def _without_comments(lines: list[str], folder: str | None) -> Iterator[str]:
    quotes = 0
    for line in lines:
        ends_a_cell = quotes % 2 and '"' in line  # of several lines, such as a caption
        is_comment = line.startswith(_COMMENT_MARKS) and not ends_a_cell
        kept = "" if is_comment and not _names_a_video(line, folder) else line
        quotes += kept.count('"')
        yield kept


def _names_a_video(line: str, folder: str | None) -> bool:
    """A file's name may start with #, and so may an id in the column before it."""
    for separator in SEPARATORS:
        first, *others = map(str.strip, next(csv.reader([line], delimiter=separator)))
        is_id = not re.match(r"#\s|.*/", first) and not _is_video_name(first)
        has_video = any(_is_video_name(c) or is_s3(c) or _is_file(c, folder) for c in others)
        if _exists(first, folder) or (is_id and has_video):
            return True
    return _exists(line.strip(), folder)


def _entry(header: Header, cells: list[str]) -> tuple[str, Columns]:
    values = header.values(cells)
    if values.get("bucket") and values.get("key"):
        entry, used = s3_uri(values["bucket"], values["key"]), ["bucket", "key"]
    else:
        entry, used = values.get("uri", ""), ["uri"]
    return entry, other_columns(header.cells, cells, [header.columns.get(each) for each in used])


def _in_line(line: str, name: str, folder: str | None) -> str:
    """With no header, a comma may part two columns or be in a video's name."""
    if _exists(line, folder):
        return line
    for separator in filter(line.__contains__, SEPARATORS):
        cells = next((cells for _, cells in rows(line, separator)), [])
        cells = list(filter(None, cells))
        videos = list(filter(_is_video_name, cells))
        videos = videos or [cell for cell in cells if _is_file(cell, folder)][:1]
        if len(cells) <= 1:
            return "".join(cells)
        if len(videos) > 1:
            raise FacesiftError(
                f"In {name}, a line names several videos ({without_secrets(videos[0])}, ...); "
                "give one on each line, or a header that calls one column uri."
            )
        if videos and (videos[0] == cells[0] or _is_place(videos[0], folder)):
            return videos[0]
        if videos and (videos[0] != cells[-1] or line.endswith('"')):
            raise FacesiftError(
                f"In {name}, {videos[0]} is neither a file here nor a URI; add a header that "
                "names the columns, such as `path` or `bucket,key`."
            )
    return line[1:-1] if len(line) > 1 and line[0] == line[-1] in "\"'" else line


def _is_video_name(entry: str) -> bool:
    return extension_of(entry) in VIDEO_EXTENSIONS


def _is_absolute(entry: str) -> bool:
    return "://" in entry or entry.startswith(("/", "~/"))


def _is_place(entry: str, folder: str | None) -> bool:
    return _is_absolute(entry) or _exists(entry, folder)


def _exists(entry: str, folder: str | None) -> bool:
    return any(map(os.path.lexists, _local_paths(entry, folder)))


def _is_file(entry: str, folder: str | None) -> bool:
    return any(map(os.path.isfile, _local_paths(entry, folder)))


def _local_paths(entry: str, folder: str | None) -> list[str]:
    return [os.path.join(folder, entry), entry] if folder and entry and not is_s3(entry) else []


def _located(entry: str, folder: str | None, name: str) -> str:
    if is_s3(entry):
        return s3_uri(*split_s3_uri(entry))
    if entry.startswith("file:///"):
        return uri_to_path(entry)
    if "://" in entry or (folder is None and not _is_absolute(entry)):
        raise FacesiftError(
            f"{name} has {without_secrets(entry)}; give local paths or s3://BUCKET/KEY."
        )
    entry = os.path.expanduser(entry)
    beside = os.path.join(folder or "", entry)
    if beside == entry or not os.path.exists(entry):
        return beside
    if os.path.exists(beside) and not os.path.samefile(beside, entry):
        raise FacesiftError(
            f"{entry} in {name} is both beside the list and in this folder; give absolute paths."
        )
    return os.path.abspath(entry)
