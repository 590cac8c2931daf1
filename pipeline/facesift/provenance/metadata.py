"""The few stretches of a file in which its metadata can lie, found without reading its pictures."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from facesift.media.boxes import boxes, riff_chunks
from facesift.media.source import Source

_END_BYTES = 64 * 1024
_LONGEST_STRETCH = 2**20
_MOST_BYTES = 8 * 2**20
# In S3, each step to the next box or chunk of a video can cost a request.
_MOST_VIDEO_STEPS = 32
_MOST_STILL_STEPS = 4096


def metadata_stretches(file: Source) -> Iterator[bytes]:
    """Both ends of any file, and what the structure of an MP4, RIFF, PNG or JPEG points to."""
    left = _MOST_BYTES
    for stretch in _stretches(file):
        yield stretch
        if (left := left - len(stretch)) <= 0:
            return


def _stretches(file: Source) -> Iterator[bytes]:
    head = file.head(_END_BYTES)
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
        yield from _of_mp4(file)
    elif head.startswith(b"RIFF"):
        for kind, chunk in islice(riff_chunks(file), _MOST_VIDEO_STEPS):
            if kind in (b"C2PA", b"XMP ", b"_PMX", b"EXIF") or chunk.head(4) == b"INFO":
                yield chunk.head(_LONGEST_STRETCH)
    elif head.startswith(b"\x89PNG"):
        yield from _of_png(file)
    elif head.startswith(b"\xff\xd8"):
        yield from _of_jpeg(file)
    yield head
    if file.size > _END_BYTES:
        yield file.at(file.size - _END_BYTES, _END_BYTES)


def _of_mp4(file: Source) -> Iterator[bytes]:
    for kind, outer in islice(boxes(file), _MOST_VIDEO_STEPS):
        if kind == b"moof":  # fragments go on to the end
            return
        inner = boxes(outer) if kind == b"moov" else [(kind, outer)]
        for name, contents in islice(inner, _MOST_VIDEO_STEPS):
            if name in (b"uuid", b"udta", b"meta"):
                yield contents.head(_LONGEST_STRETCH)


def _of_png(file: Source) -> Iterator[bytes]:
    place = 8
    for _ in range(_MOST_STILL_STEPS):
        header = file.at(place, 8)
        length, kind = int.from_bytes(header[:4]), header[4:]
        if kind == b"IEND" or not kind.isalpha():
            return
        if kind in (b"caBX", b"eXIf", b"tEXt", b"iTXt", b"zTXt"):
            yield _inflated(kind, file.at(place + 8, min(length, _LONGEST_STRETCH)))
        place += 12 + length


def _inflated(kind: bytes, chunk: bytes) -> bytes:
    keyword, _, rest = chunk.partition(b"\0")
    if kind == b"zTXt" or (kind == b"iTXt" and rest.startswith(b"\1")):
        packed = rest[1:] if kind == b"zTXt" else rest[2:].split(b"\0", 2)[-1]
        with suppress(zlib.error):
            return keyword + b"\0" + zlib.decompressobj().decompress(packed, _LONGEST_STRETCH)
    return chunk


def _of_jpeg(file: Source) -> Iterator[bytes]:
    place = 2
    for _ in range(_MOST_STILL_STEPS):
        header = file.at(place, 4)
        if not header.startswith(b"\xff") or header.startswith(b"\xff\xda"):  # the picture starts
            return
        length = int.from_bytes(header[2:])
        if header[1:2] in (b"\xe1", b"\xeb", b"\xfe"):  # EXIF or XMP; C2PA; a comment
            yield file.at(place + 4, length - 2)
        place += 2 + length
