"""A stream's packets by ordinal, from any keyframe."""

from collections.abc import Iterator
from itertools import chain

import av
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext

from facesift.media.container import (
    Packet,
    codec_of,
    leans_on_first_packet,
    open_container,
    packet_of,
    read_packets,
    take_in,
)
from facesift.media.packets import NO_TIME, fingerprint, reconfigures
from facesift.media.scan import Scan
from facesift.media.source import Source

# Reading past this many packets costs less than a seek, which may land a whole GOP early.
_READ_THROUGH = 64


class Feed:
    """Takes over the container that was scanned, and closes it."""

    def __init__(self, source: Source, container: InputContainer, scan: Scan) -> None:
        self._source, self._scan = source, scan
        self._can_seek = not scan.packets.reconfigures
        self._packets: Iterator[Packet]
        self._attach(container)
        self.ordinal = len(scan.packets.pts)  # of the next packet
        if leans_on_first_packet(self.codec):
            self._reopen()

    def close(self) -> None:
        self._container.close()

    def take(self) -> Packet | None:
        packet = next(self._packets, None)
        if packet is not None:
            if (
                packet.is_discard
                and self._scan.packets.hidden[self.ordinal : self.ordinal + 1] == b"\0"
            ):
                packet = _unhidden(packet)
            # What follows a hole may decode without complaint, against the wrong references.
            follows_hole = self.ordinal in self._scan.packets.after_holes
            packet.is_corrupt |= follows_hole and not packet.is_keyframe
            self.ordinal += 1
        return packet

    def move_to(self, keyframe: int) -> None:
        """Make `keyframe` the next packet, with nothing left in the decoder."""
        near = 0 <= keyframe - self.ordinal <= _READ_THROUGH
        if not near and self._can_seek and not self._seek(keyframe):
            # Counting from the start always works, and one lost seek predicts more.
            self._can_seek = False
            self._reopen()
        if keyframe < self.ordinal:
            self._reopen()
        self.codec.flush_buffers()
        while self.ordinal < keyframe and (packet := self.take()) is not None:
            if reconfigures(packet):
                take_in(self.codec, packet)

    def _seek(self, keyframe: int) -> bool:
        packets = self._scan.packets
        times = [t for t in (packets.dts[keyframe], packets.pts[keyframe]) if t != NO_TIME]
        if not times:
            return False
        try:
            self._container.seek(min(times), stream=self._stream)
        except av.FFmpegError:
            return False
        following = self._stream_packets()
        for packet in following:
            if fingerprint(packet, self._scan.format_name) == packets.fingerprints[keyframe]:
                self._packets, self.ordinal = chain([packet], following), keyframe
                return True
            if (packet.pos or 0) > packets.positions[keyframe]:
                break
        return False

    def _reopen(self) -> None:
        self._container.close()
        self._attach(open_container(self._source))
        self.ordinal = 0
        if leans_on_first_packet(self.codec) and (first := next(self._packets, None)) is not None:
            take_in(self.codec, first)
            self._packets = chain([first], self._packets)

    def _attach(self, container: InputContainer) -> None:
        self._container = container
        self._stream = next(s for s in container.streams.video if s.index == self._scan.number)
        self._packets = self._stream_packets()
        self.codec = codec_of(self._stream)

    def _stream_packets(self) -> Iterator[Packet]:
        packets = read_packets(self._container)
        return (packet for packet in packets if packet.stream_index == self._scan.number)


def _unhidden(packet: Packet) -> Packet:
    """A copy, since the flag that makes a decoder drop its picture cannot be cleared."""
    copy = packet_of(bytes(packet))
    copy.time_base, copy.is_keyframe = packet.time_base, packet.is_keyframe
    return copy


class HeldFeed:
    """Feeds from packets that are in memory."""

    def __init__(self, codec: VideoCodecContext, packets: list[Packet]) -> None:
        self.codec, self._packets = codec, packets
        self.ordinal = 0

    def take(self) -> Packet | None:
        self.ordinal += 1
        return self._packets[self.ordinal - 1]

    def move_to(self, keyframe: int) -> None:
        self.ordinal = keyframe
        self.codec.flush_buffers()
