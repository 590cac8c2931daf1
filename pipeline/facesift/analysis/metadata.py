"""The few stretches of a file in which its metadata can lie, found without reading its pictures."""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO

from facesift.storage.files import unavailable

_END_BYTES = 64 * 1024
_LONGEST_STRETCH = 2**20
_MOST_BYTES = 8 * 2**20
# In S3, each step to the next box or chunk of a video can cost a request.
_MOST_VIDEO_STEPS = 32
_MOST_STILL_STEPS = 4096


def metadata_stretches(file: BinaryIO) -> Iterator[bytes]:
    """Both ends of any file, and what the structure of an MP4, RIFF, PNG or JPEG points to."""
    left = _MOST_BYTES
    for stretch in _stretches(file, file.seek(0, os.SEEK_END)):
        yield stretch
        if (left := left - len(stretch)) <= 0:
            return


def read_at(file: BinaryIO, start: int, count: int) -> bytes:
    """At most a mebibyte."""
    try:
        file.seek(start)
        return file.read(max(0, min(count, _LONGEST_STRETCH)))
    except OSError as error:
        raise unavailable(error) from error


def _stretches(file: BinaryIO, size: int) -> Iterator[bytes]:
    head = read_at(file, 0, _END_BYTES)
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
        yield from _of_mp4(file, size)
    elif head.startswith(b"RIFF"):
        yield from _of_riff(file, size)
    elif head.startswith(b"\x89PNG"):
        yield from _of_png(file)
    elif head.startswith(b"\xff\xd8"):
        yield from _of_jpeg(file)
    yield head
    if size > _END_BYTES:
        yield read_at(file, size - _END_BYTES, _END_BYTES)


def _of_mp4(file: BinaryIO, size: int) -> Iterator[bytes]:
    for kind, start, stop in islice(_boxes(file, 0, size), _MOST_VIDEO_STEPS):
        if kind == b"moof":  # fragments go on to the end
            return
        boxes = _boxes(file, start, stop) if kind == b"moov" else [(kind, start, stop)]
        for inner, first, last in islice(boxes, _MOST_VIDEO_STEPS):
            if inner in (b"uuid", b"udta", b"meta"):
                yield read_at(file, first, last - first)


def _boxes(file: BinaryIO, place: int, stop: int) -> Iterator[tuple[bytes, int, int]]:
    """Each one's type, and where its content starts and stops."""
    while place + 8 <= stop:
        header = read_at(file, place, 16)
        length, skip = int.from_bytes(header[:4]) or stop - place, 8
        if length == 1:
            length, skip = int.from_bytes(header[8:]), 16
        if length < skip:
            return
        yield header[4:8], place + skip, min(stop, place + length)
        place += length


def _of_riff(file: BinaryIO, size: int) -> Iterator[bytes]:
    place = 12
    for _ in range(_MOST_VIDEO_STEPS):
        if place >= size:
            return
        header = read_at(file, place, 12)
        length = int.from_bytes(header[4:8], "little")
        if header[:4] in (b"C2PA", b"XMP ", b"_PMX", b"EXIF") or header[8:] == b"INFO":
            yield read_at(file, place + 8, length)
        place += 8 + length + length % 2


def _of_png(file: BinaryIO) -> Iterator[bytes]:
    place = 8
    for _ in range(_MOST_STILL_STEPS):
        header = read_at(file, place, 8)
        length, kind = int.from_bytes(header[:4]), header[4:]
        if kind == b"IEND" or not kind.isalpha():
            return
        if kind in (b"caBX", b"eXIf", b"tEXt", b"iTXt", b"zTXt"):
            yield _inflated(kind, read_at(file, place + 8, length))
        place += 12 + length


def _inflated(kind: bytes, chunk: bytes) -> bytes:
    keyword, _, rest = chunk.partition(b"\0")
    if kind == b"zTXt" or (kind == b"iTXt" and rest.startswith(b"\1")):
        packed = rest[1:] if kind == b"zTXt" else rest[2:].split(b"\0", 2)[-1]
        with suppress(zlib.error):
            return keyword + b"\0" + zlib.decompressobj().decompress(packed, _LONGEST_STRETCH)
    return chunk


def _of_jpeg(file: BinaryIO) -> Iterator[bytes]:
    place = 2
    for _ in range(_MOST_STILL_STEPS):
        header = read_at(file, place, 4)
        if not header.startswith(b"\xff") or header.startswith(b"\xff\xda"):  # the picture starts
            return
        length = int.from_bytes(header[2:])
        if header[1:2] in (b"\xe1", b"\xeb", b"\xfe"):  # EXIF or XMP; C2PA; a comment
            yield read_at(file, place + 4, length - 2)
        place += 2 + length
