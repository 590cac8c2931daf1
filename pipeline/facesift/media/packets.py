"""What a scan keeps of a video stream's packets."""

from array import array
from contextlib import suppress
from dataclasses import dataclass, field

import av
from av.video.stream import VideoStream

from facesift.media.container import Packet, codec_of

NO_TIME = -(2**63)
# These store decode times only; the presentation times that FFmpeg reports for them are guesses.
DECODE_TIME_FORMATS = {"avi", "asf"}
# Xvid follows packed frames with a placeholder this small, which can carry a keyframe's flag.
_PLACEHOLDER_BYTES = 20
_MOST_LEADING = 16
_MPEG_2_SEQUENCE = b"\xb3"  # which begins its keyframes; its other pictures begin with 0


@dataclass
class Packets:
    """One video stream's packets in file order, as columns: a day of video has millions."""

    smallest_keyframe: int = 0
    # In an MP4 in fragments, FFmpeg also hides all that follows a restart of the clock.
    in_fragments: bool = False
    pts: "array[int]" = field(default_factory=lambda: array("q"))
    dts: "array[int]" = field(default_factory=lambda: array("q"))
    positions: "array[int]" = field(default_factory=lambda: array("q"))
    fingerprints: "array[int]" = field(default_factory=lambda: array("q"))
    keyframe: bytearray = field(default_factory=bytearray)
    hidden: bytearray = field(default_factory=bytearray)  # cut away by an edit list, or encrypted
    after_holes: set[int] = field(default_factory=set)  # ordinals
    # In an MPEG-TS, a codec begins every picture with the same code, so two hint at a change.
    start_codes: set[bytes] = field(default_factory=set)
    reconfigures: bool = False
    corrupt: bool = False
    encrypted: bool = False
    # The first keyframe, and the pictures that follow it in the file but are shown before it.
    opening: list[Packet] = field(default_factory=list)
    _is_opening: bool = True

    def add(self, packet: Packet, format_name: str) -> None:
        self.pts.append(NO_TIME if packet.pts is None else packet.pts)
        self.dts.append(NO_TIME if packet.dts is None else packet.dts)
        self.positions.append(packet.pos or 0)
        self.fingerprints.append(fingerprint(packet, format_name))
        self.keyframe.append(packet.is_keyframe and packet.size >= self.smallest_keyframe)
        is_encrypted = packet.has_sidedata("encryption_info")
        is_restart = self.in_fragments and self.hidden and not self.hidden[-1]
        self.hidden.append((packet.is_discard and not is_restart) or is_encrypted)
        self.encrypted |= is_encrypted
        self.reconfigures |= reconfigures(packet)
        self.corrupt |= packet.is_corrupt
        if format_name == "mpegts":
            code = bytes(memoryview(packet)[:5]).partition(b"\0\0\1")[2][:1]
            self.start_codes.add(b"\0" if code == _MPEG_2_SEQUENCE else code)
        if self._is_opening and (self.opening or self.keyframe[-1]):
            leads = not self.opening or NO_TIME < self.pts[-1] < (self.opening[0].pts or 0)
            self._is_opening = leads and len(self.opening) <= _MOST_LEADING
            self.opening += [packet] * self._is_opening

    def leading_times(self, stream: VideoStream) -> list[int]:
        """Of the opening pictures that need nothing earlier, which only the decoder can tell."""
        opening, self.opening, frames = self.opening, [], []
        if len(opening) > 1:
            codec = codec_of(stream)
            for packet in (*opening, None):
                with suppress(av.InvalidDataError):
                    frames += [(each.pts, each.is_corrupt) for each in codec.decode(packet)]
            codec.flush_buffers()
        return [pts for pts, is_corrupt in frames if pts is not None and not is_corrupt]


def empty_columns(stream: VideoStream, in_fragments: bool = False) -> Packets:
    return Packets(_PLACEHOLDER_BYTES * (stream.codec_context.name == "mpeg4"), in_fragments)


def fingerprint(packet: Packet, format_name: str) -> int:
    """What a packet is recognised by after a seek."""
    time = packet.dts if format_name in DECODE_TIME_FORMATS else packet.pts
    return hash((packet.pos, packet.size, time))


def reconfigures(packet: Packet) -> bool:
    """Whether later frames, even keyframes, need this packet to decode properly."""
    return packet.has_sidedata("palette") or packet.has_sidedata("new_extradata")
