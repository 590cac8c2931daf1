"""HEIC and AVIF photographs. FFmpeg decodes their tiles, but PyAV does not say how they fit."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from facesift.core.errors import UnreadableError, one_line
from facesift.core.records import Frame, Image, Indices
from facesift.core.settings import MAX_STILL_PIXELS
from facesift.media.aperture import clean_aperture
from facesift.media.boxes import box, boxes, number
from facesift.media.container import packet_of
from facesift.media.display import to_rgb
from facesift.media.part import Part
from facesift.media.source import Source
from facesift.media.stills import check_still_size
from facesift.media.timeline import Seconds

# An item's type gives its decoder, and the property that sets that up.
_CODECS = {
    b"hvc1": ("hevc", b"hvcC"),
    b"av01": ("libdav1d", b"av1C"),
    b"avc1": ("h264", b"avcC"),
    b"jpeg": ("mjpeg", b"jpgC"),
}
_DERIVED = (b"grid", b"iden")
_DEEPEST = 2  # a turned copy of a grid of tiles


@dataclass
class _Item:
    kind: bytes = b""
    is_shown: bool = True  # and not a tile, a thumbnail or a depth map
    properties: list[tuple[bytes, Source]] = field(default_factory=list)
    extents: list[Source] = field(default_factory=list)
    tiles: list["_Item"] = field(default_factory=list)

    def read(self, name: bytes, prefix: bytes = b"") -> bytes:
        found = (each.head(each.size) for kind, each in self.properties if kind == name)
        return next((data for data in found if data.startswith(prefix)), b"")

    @property
    def size(self) -> tuple[int, int]:
        width, height = struct.unpack(">4xII", self.read(b"ispe"))
        check_still_size(width, height)
        return width, height


class HeifStills(Part):
    """The primary picture, and any others that a viewer offers."""

    def __init__(self, source: Source) -> None:
        with _heif_errors():
            self._items = _shown_items(source)
            check_still_size(*self._items[0].size)
        self._reformatter = VideoReformatter()

    @property
    def times(self) -> Seconds:
        return np.arange(len(self._items), dtype=np.float64)

    @property
    def duration_s(self) -> None:
        return None

    @property
    def damage(self) -> None:
        return None

    def close(self) -> None:
        """Nothing is held between calls."""

    def frames_at(self, indices: Indices) -> Iterator[Frame]:
        for index in indices.tolist():
            with _heif_errors():
                image = np.ascontiguousarray(self._render(self._items[index], b"", _DEEPEST))
            yield Frame(float(index), image, index)

    def _render(self, item: _Item, colours: bytes, depth: int) -> Image:
        width, height = item.size
        colours = item.read(b"colr", b"nclx") or colours
        if item.kind in _CODECS:
            image = self._decode(item, colours)[:height, :width]
        elif item.kind == b"iden" and depth:
            image = self._render(item.tiles[0], colours, depth - 1)
        elif item.kind == b"grid" and depth:
            image = np.zeros((height, width, 3), np.uint8)
            across, down = item.tiles[0].size
            columns = item.extents[0].head(4)[3] + 1
            for place, tile in enumerate(item.tiles[: columns * math.ceil(height / down)]):
                row, column = divmod(place, columns)
                room = image[row * down :, column * across :][:down, :across]
                if room.size:
                    room[:] = self._render(tile, colours, 0)[: len(room), : room.shape[1]]
        else:
            raise ValueError(f"its coding is {item.kind.decode('latin-1')!a}")
        for name, contents in item.properties:  # they apply in the order that they are listed
            if name == b"clap":
                image = clean_aperture(contents, image.shape[1], len(image)).cut(image)
            elif name == b"irot":
                image = np.rot90(image, contents.head(1)[0] & 3)
            elif name == b"imir":
                image = np.flip(image, contents.head(1)[0] & 1)
        return image

    def _decode(self, item: _Item, colours: bytes) -> Image:
        name, setup = _CODECS[item.kind]
        codec = av.VideoCodecContext.create(name, "r")
        assert isinstance(codec, av.VideoCodecContext)
        codec.thread_count, codec.options = 1, {"max_pixels": str(MAX_STILL_PIXELS)}
        codec.extradata = item.read(setup) or None
        data = b"".join(extent.head(extent.size) for extent in item.extents)
        frames = [*codec.decode(packet_of(data)), *codec.decode(None)] if data else []
        if not frames:
            raise EOFError("a tile is missing")
        frame = frames[0]
        if colours:
            *tags, is_full_range = struct.unpack_from(">4x3HB", colours)
            frame.color_primaries, frame.color_trc, frame.colorspace = tags
            frame.color_range = 1 + (is_full_range >> 7)
        return to_rgb(frame, frame.width, self._reformatter)


def _shown_items(source: Source) -> list[_Item]:
    meta = box(source, b"meta").window(4)
    items: defaultdict[int, _Item] = defaultdict(_Item)
    listed = box(meta, b"iinf")
    for _, entry in boxes(listed, skip=8 if _version(listed) else 6):
        version, flags = divmod(number(entry, 4), 2**24)
        item = items[number(entry, 4 if version > 2 else 2)]
        item.kind, item.is_shown = entry.read(6)[2:], not flags & 1
    _read_references(box(meta, b"iref"), items)
    _read_properties(box(meta, b"iprp"), items)
    _read_places(box(meta, b"iloc"), (source, box(meta, b"idat")), items)
    chosen = box(meta, b"pitm")
    primary = items.pop(number(chosen, 4 if _version(chosen) else 2))
    others = (each for each in items.values() if each.kind in (*_CODECS, *_DERIVED))
    return [primary, *(each for each in others if each.is_shown)]


def _version(full_box: Source) -> int:
    return number(full_box, 4) >> 24


def _read_references(references: Source, items: dict[int, _Item]) -> None:
    id_bytes = 4 if references.size and _version(references) else 2
    for kind, entry in boxes(references, skip=4):
        item = items[number(entry, id_bytes)]
        targets = [items[number(entry, id_bytes)] for _ in range(number(entry, 2))]
        if kind == b"dimg":
            item.tiles = targets
        for hidden in {b"dimg": targets, b"thmb": [item], b"auxl": [item]}.get(kind, []):
            hidden.is_shown = False


def _read_properties(parent: Source, items: dict[int, _Item]) -> None:
    properties, links = list(boxes(box(parent, b"ipco"))), box(parent, b"ipma")
    version, flags = divmod(number(links, 4), 2**24)
    link_bytes = 1 + (flags & 1)
    for _ in range(number(links, 4)):
        item = items[number(links, 4 if version else 2)]
        for _ in range(number(links, 1)):
            if place := number(links, link_bytes) % 2 ** (8 * link_bytes - 1):
                item.properties.append(properties[place - 1])


def _read_places(places: Source, stores: tuple[Source, Source], items: dict[int, _Item]) -> None:
    version = _version(places)
    offset_bytes, length_bytes = divmod(number(places, 1), 16)
    base_bytes, index_bytes = divmod(number(places, 1), 16)
    id_bytes = 4 if version > 1 else 2
    for _ in range(number(places, id_bytes)):
        item = items[number(places, id_bytes)]
        store = stores[number(places, 2) & 15 if version else 0]
        number(places, 2)  # which file holds it: no other is ever opened
        base = number(places, base_bytes)
        for _ in range(min(number(places, 2), places.size)):
            number(places, index_bytes if version else 0)
            start = base + number(places, offset_bytes)
            stop = start + (number(places, length_bytes) or store.size)
            item.extents.append(store.window(start, min(stop, store.size)))


@contextmanager
def _heif_errors() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (
        av.FFmpegError,
        struct.error,
        ArithmeticError,
        EOFError,
        IndexError,
        KeyError,
        ValueError,
    ) as error:
        raise UnreadableError(
            f"the picture is damaged or of a rare kind ({one_line(error)}); copy it again, or "
            "save it as JPEG"
        ) from error
