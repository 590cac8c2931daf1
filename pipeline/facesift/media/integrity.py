"""Signs, short of decoding, that a file is cut short or has lost a part."""

import struct
from dataclasses import dataclass

from facesift.media.container import Packet
from facesift.media.source import Source

# In other formats the duration is FFmpeg's estimate, so falling short of it proves nothing.
_DECLARING_FORMATS = {"mov", "matroska", "asf", "flv", "mxf"}
# These are packets from end to end, and FFmpeg passes over anything else without a word.
_CONTINUOUS_FORMATS = {"mpeg", "mpegts", "mxf", "nut"}
_HARMLESS_GAP_BYTES, _HARMLESS_GAP_SHARE = 64 * 1024, 0.05
_LONGEST_NUT_HEADER = 2048  # NUT has no padding, so far less than that is a hole
_TS_PACKETS = ((188, 188), (192, 188), (204, 204))  # a size, and the bytes from its sync byte on
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


@dataclass
class _StreamEnd:
    last: Packet
    ticks: int
    held_ticks: int = 0  # for a last packet with no duration, as long as the longest so far


class Integrity:
    """Is shown every packet of every stream, in file order."""

    def __init__(self, source: Source, format_name: str, declared_s: float) -> None:
        self._source, self._format, self._declared_s = source, format_name, declared_s
        self._ends: dict[int, _StreamEnd] = {}
        self._reached = self._longest_gap = 0
        self._has_nut_hole = False

    def see(self, packet: Packet) -> bool:
        """Returns whether a part of the file was lost just before this packet."""
        ticks = (packet.pts or 0) + (packet.duration or 0)
        end = self._ends.get(packet.stream_index)
        if end is None:
            self._ends[packet.stream_index] = _StreamEnd(packet, ticks)
        else:
            end.last, end.held_ticks = packet, max(end.held_ticks, ticks - end.ticks)
            end.ticks = max(end.ticks, ticks)
        position = packet.pos or self._reached
        is_first = not self._reached
        gap, self._reached = position - self._reached, max(self._reached, position + packet.size)
        self._longest_gap = max(self._longest_gap, gap)
        is_nut_hole = self._format == "nut" and gap > _LONGEST_NUT_HEADER and not is_first
        self._has_nut_hole |= is_nut_hole
        return is_nut_hole or self._is_hole(gap)

    def verdict(self) -> str | None:
        size, ends = self._source.size, self._ends.values()
        # Sound may outlast the pictures, so the header is compared with the longest stream.
        end_s = max((_seconds(end) for end in ends), default=0)
        if self._format in _DECLARING_FORMATS and end_s < self._declared_s * 0.98 - 1:
            return f"the file is cut short, at {end_s:.1f} s of {self._declared_s:.1f} s"
        ragged = self._format == "mpegts" and not self._ends_with_whole_packets()
        if ragged or size < self._declared_size() or any(end.last.is_corrupt for end in ends):
            return "the file is cut short"
        gap = max(self._longest_gap, size - self._reached)
        if self._is_hole(gap):
            return f"{gap / size:.0%} of the file is damaged or belongs to another stream"
        return "the file is damaged" if self._has_nut_hole else None

    def _ends_with_whole_packets(self) -> bool:
        tail = self._source.at(max(0, self._source.size - 1024), 1024).rjust(1024)
        return any(tail[-last] == tail[-last - size] == 0x47 for size, last in _TS_PACKETS)

    def _is_hole(self, gap: int) -> bool:
        harmless = _HARMLESS_GAP_BYTES + _HARMLESS_GAP_SHARE * self._source.size
        return self._format in _CONTINUOUS_FORMATS and gap > harmless

    def _declared_size(self) -> int:
        """FFmpeg hides these two headers' lengths from us once it sees that the file is shorter."""
        if self._format not in ("avi", "asf"):
            return 0
        header = self._source.head(65536)
        if self._format == "avi":
            size = int.from_bytes(header[4:8], "little")
            return 0 if size == 0xFFFFFFFF else size  # written to a pipe
        start = header.find(_ASF_FILE_PROPERTIES)
        if not 0 <= start < len(header) - 92:
            return 0
        size, flags = struct.unpack_from("<40xQ40xI", header, start)
        return 0 if flags & 1 else size  # a broadcast has no length


def _seconds(end: _StreamEnd) -> float:
    held = 0 if end.last.duration else end.held_ticks
    return float((end.ticks + held) * end.last.time_base)
