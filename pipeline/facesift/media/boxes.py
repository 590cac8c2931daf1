"""The boxes of MP4, MOV and HEIF files, for the little that PyAV does not hand on."""

import struct
from collections.abc import Iterator

from facesift.media.source import Source


def boxes(parent: Source, skip: int = 0) -> Iterator[tuple[bytes, Source]]:
    """Each one's type and contents. `skip` is the length of the parent's own fields."""
    while len(header := parent.at(skip, 16)) >= 8:
        size, kind = struct.unpack_from(">I4s", header)
        start = 8
        if size == 1:
            size, start = int.from_bytes(header[8:]), 16
        stop = min(skip + size, parent.size) if size else parent.size
        if stop < skip + start:
            return
        yield kind, parent.window(skip + start, stop)
        skip = stop


def box(parent: Source, *path: bytes, skip: int = 0) -> Source:
    """The contents of the first at this path; empty if there is none."""
    for name in path:
        found = (contents for kind, contents in boxes(parent, skip) if kind == name)
        parent, skip = next(found, parent.window(0, 0)), 0
    return parent


def number(source: Source, size: int) -> int:
    """Reads the next field."""
    data = source.read(size)
    if len(data) < size:
        raise EOFError("a box is cut short")
    return int.from_bytes(data)
