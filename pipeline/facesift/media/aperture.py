"""The part of each picture that its container says to show. PyAV does not hand this on."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from av.video.stream import VideoStream

from facesift.core.records import Image
from facesift.media.boxes import box, sample_entries
from facesift.media.source import Source

_SAMPLE_ENTRY_BYTES = 78
_SEGMENT, _TRACKS, _TRACK, _VIDEO, _CLUSTER = 0x18538067, 0x1654AE6B, 0xAE, 0xE0, 0x1F43B675
_PIXEL_CROPS = (0x54CC, 0x54BB, 0x54DD, 0x54AA)


class Margins(NamedTuple):
    """Shares of the picture to cut away."""

    left: float = 0
    top: float = 0
    right: float = 0
    bottom: float = 0

    def cut(self, image: Image) -> Image:
        """Margins that lie outside the picture, or leave none of it, are ignored."""
        height, width = image.shape[:2]
        left, right = round(self.left * width), width - round(self.right * width)
        top, bottom = round(self.top * height), height - round(self.bottom * height)
        if any(self) and 0 <= left < right <= width and 0 <= top < bottom <= height:
            return image[top:bottom, left:right].copy()
        return image


def margins_of(stream: VideoStream, format_name: str, source: Source) -> Margins:
    if not (stream.width and stream.height):
        return Margins()
    if format_name == "mov":
        return clean_aperture(_clap_box(source, stream.id), stream.width, stream.height)
    if format_name == "matroska":
        return _pixel_crop(source, stream)
    return Margins()


def clean_aperture(clap: Source, width: int, height: int) -> Margins:
    """A size, and how far its centre is from the picture's, as four fractions."""
    fields = struct.unpack(">8i", clap.head(32).ljust(32, b"\0"))
    if not all(fields[1::2]):
        return Margins()
    shown_width, shown_height, across, down = (fields[at] / fields[at + 1] for at in (0, 2, 4, 6))
    left, top = int((width - shown_width) / 2 + across), int((height - shown_height) / 2 + down)
    right, bottom = width - left - shown_width, height - top - shown_height
    return Margins(left / width, top / height, right / width, bottom / height)


def _clap_box(source: Source, track_id: int) -> Source:
    for number, _, entry in sample_entries(source):
        if number == track_id:
            return box(entry, b"clap", skip=_SAMPLE_ENTRY_BYTES)
    return source.window(0, 0)


def _pixel_crop(source: Source, stream: VideoStream) -> Margins:
    videos = list(_within(source, _SEGMENT, _TRACKS, _TRACK, _VIDEO))
    place = [each.index for each in stream.container.streams.video].index(stream.index)
    if place >= len(videos):
        return Margins()
    pixels = {name: int.from_bytes(value.head(8)) for name, value in _elements(videos[place])}
    sides = zip(_PIXEL_CROPS, (stream.width, stream.height) * 2, strict=True)
    return Margins(*(pixels.get(name, 0) / side for name, side in sides))


def _within(parent: Source, name: int, *deeper: int) -> Iterator[Source]:
    for found, contents in _elements(parent):
        if found == name:
            yield from _within(contents, *deeper) if deeper else [contents]


def _elements(parent: Source) -> Iterator[tuple[int, Source]]:
    """Matroska's, as far as the first pictures. A number's leading zeros give its length."""
    place = 0
    while len(header := parent.at(place, 12)) > 1 and header[0] >= 0x10:
        name_bytes = 9 - header[0].bit_length()
        name, rest = int.from_bytes(header[:name_bytes]), header[name_bytes:]
        if name == _CLUSTER or not rest or not rest[0]:
            return
        size_bytes = 9 - rest[0].bit_length()
        unknown = 2 ** (7 * size_bytes) - 1
        size = int.from_bytes(rest[:size_bytes]) & unknown
        start = place + name_bytes + size_bytes
        place = parent.size if size == unknown else min(start + size, parent.size)
        yield name, parent.window(start, place)
