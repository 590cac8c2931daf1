"""The boxes of MP4, MOV and HEIF files, for the little that PyAV does not hand on."""

import struct
from collections.abc import Iterator
from itertools import islice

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


def riff_chunks(file: Source) -> Iterator[tuple[bytes, Source]]:
    """Likewise of an AVI or a WebP."""
    place = 12
    while len(header := file.at(place, 8)) == 8:
        size = int.from_bytes(header[4:], "little")
        yield header[:4], file.window(place + 8, min(place + 8 + size, file.size))
        place += 8 + size + size % 2


def box(parent: Source, *path: bytes, skip: int = 0) -> Source:
    """The contents of the first at this path; empty if there is none."""
    for name in path:
        found = (contents for kind, contents in boxes(parent, skip) if kind == name)
        parent, skip = next(found, parent.window(0, 0)), 0
    return parent


def sample_entries(file: Source) -> Iterator[tuple[int, bytes, Source]]:
    """Each track's number, and the codec's tag and set-up that it begins with."""
    for kind, track in boxes(box(file, b"moov")):
        if header := box(track, b"tkhd").head(24) if kind == b"trak" else b"":
            track_id = int.from_bytes(header[20:24] if header[0] else header[12:16])
            entries = boxes(box(track, b"mdia", b"minf", b"stbl", b"stsd"), skip=8)
            yield from ((track_id, *entry) for entry in islice(entries, 1))


def number(source: Source, size: int) -> int:
    """Reads the next field."""
    data = source.read(size)
    if len(data) < size:
        raise EOFError("a box is cut short")
    return int.from_bytes(data)
