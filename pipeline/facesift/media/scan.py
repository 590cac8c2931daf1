"""One pass over a file's packets, without decoding: headers are too often absent or wrong."""

from array import array
from contextlib import suppress
from dataclasses import dataclass, field

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from facesift.core.errors import TooLargeError, UnreadableError
from facesift.core.settings import MAX_DURATION_S
from facesift.media.container import Packet, Source, check_size, ffmpeg_errors, read_packets
from facesift.media.integrity import Integrity

NO_TIME = -(2**63)
# These store decode times only; the presentation times that FFmpeg reports for them are guesses.
DECODE_TIME_FORMATS = {"avi", "asf"}
# These have a clock that may restart, as where recordings were joined.
RESTARTING_FORMATS = {"mpegts", "mpeg"}
# Xvid follows packed frames with a placeholder this small, which can carry a keyframe's flag.
_PLACEHOLDER_BYTES = 20
CLOCK_JUMP_S = 600
_ASSUMED_RATE = 25  # FFmpeg's own guess, for a bare stream that states none


@dataclass
class Packets:
    """One video stream's packets in file order, as columns: a day of video has millions."""

    smallest_keyframe: int = 0
    pts: "array[int]" = field(default_factory=lambda: array("q"))
    dts: "array[int]" = field(default_factory=lambda: array("q"))
    positions: "array[int]" = field(default_factory=lambda: array("q"))
    fingerprints: "array[int]" = field(default_factory=lambda: array("q"))
    keyframe: bytearray = field(default_factory=bytearray)
    hidden: bytearray = field(default_factory=bytearray)  # cut away by an edit list
    after_holes: set[int] = field(default_factory=set)  # ordinals
    reconfigures: bool = False
    corrupt: bool = False

    def add(self, packet: Packet, format_name: str) -> None:
        self.pts.append(NO_TIME if packet.pts is None else packet.pts)
        self.dts.append(NO_TIME if packet.dts is None else packet.dts)
        self.positions.append(packet.pos or 0)
        self.fingerprints.append(fingerprint(packet, format_name))
        self.keyframe.append(packet.is_keyframe and packet.size >= self.smallest_keyframe)
        self.hidden.append(packet.is_discard)
        self.reconfigures |= reconfigures(packet)
        self.corrupt |= packet.is_corrupt


@dataclass(frozen=True, kw_only=True)
class Scan:
    """The main video stream, in plain values that outlive its container."""

    number: int
    format_name: str
    tick_s: float
    frame_interval_s: float
    reorders: bool
    pixel_aspect: float | None  # None where only the codec states it, and may change it
    packets: Packets
    damage: str | None


def fingerprint(packet: Packet, format_name: str) -> int:
    """What a packet is recognised by after a seek."""
    time = packet.dts if format_name in DECODE_TIME_FORMATS else packet.pts
    return hash((packet.pos, packet.size, time))


def reconfigures(packet: Packet) -> bool:
    """Whether later frames, even keyframes, need this packet to decode properly."""
    return packet.has_sidedata("palette") or packet.has_sidedata("new_extradata")


def check_duration(seconds: float) -> None:
    if seconds > MAX_DURATION_S:
        raise TooLargeError(
            f"the video is longer than the limit of {MAX_DURATION_S // 3600} hours; split it"
        )


def scan(container: InputContainer, source: Source) -> Scan:
    format_name = format_of(container)
    streams = moving_picture_streams(container)
    check_size(*min(((stream.width, stream.height) for stream in streams), key=max))
    _refuse_if_long(container, format_name)
    columns = {stream.index: empty_columns(stream) for stream in streams}
    damage = read_through(container, source, columns)
    stream = _main_stream(streams, columns)
    check_size(stream.width, stream.height)
    packets = columns[stream.index]
    if not packets.pts:
        raise UnreadableError("the video stream holds no frames; copy the file again")
    if packets.corrupt:
        damage = damage or "the file is damaged or cut short"
    return describe(stream, format_name, packets, damage)


def format_of(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def empty_columns(stream: VideoStream) -> Packets:
    return Packets(_PLACEHOLDER_BYTES * (stream.codec_context.name == "mpeg4"))


def describe(stream: VideoStream, format_name: str, packets: Packets, damage: str | None) -> Scan:
    return Scan(
        number=stream.index,
        format_name=format_name,
        tick_s=float(stream.time_base or 1),
        frame_interval_s=float(1 / (stream.guessed_rate or _ASSUMED_RATE)),
        reorders=stream.codec_context.has_b_frames,
        pixel_aspect=None
        if format_name in RESTARTING_FORMATS
        else float(stream.sample_aspect_ratio or 1),
        packets=packets,
        damage=damage,
    )


def moving_picture_streams(container: InputContainer) -> list[VideoStream]:
    streams = [
        stream
        for stream in container.streams.video
        if not stream.disposition & Disposition.attached_pic
    ]
    if not streams:
        holds = "only sound" if container.streams.audio else "no video stream"
        raise UnreadableError(f"the file has {holds}, so there is nothing to screen")
    decodable = [stream for stream in streams if stream.codec_context is not None]
    if not decodable:
        raise UnreadableError("the video's codec is unknown or encrypted; convert it to H.264")
    return decodable


def _refuse_if_long(container: InputContainer, format_name: str) -> None:
    """Refuse without reading a day of packets, if the file's packets bear its header out."""
    declared_s = declared_seconds(container)
    if declared_s <= MAX_DURATION_S:
        return
    # Where the clock may jump, its first and last readings alone say little.
    shares = (0.25, 0.5, 0.75) if format_name in RESTARTING_FORMATS else ()
    if all(abs(_seek(container, s * declared_s) - s * declared_s) < CLOCK_JUMP_S for s in shares):
        check_duration(_seek(container, declared_s - 1))
    with suppress(av.FFmpegError):
        container.seek(container.start_time or 0)


def _seek(container: InputContainer, seconds: float) -> float:
    """The time of the packet that it finds there, or 0."""
    start = container.start_time or 0
    try:
        container.seek(start + round(seconds * av.time_base))
    except av.FFmpegError:
        return 0
    packet = next(read_packets(container), None)
    if packet is None or packet.pts is None:
        return 0
    return float(packet.pts * packet.time_base) - start / av.time_base


def read_through(
    container: InputContainer, source: Source, columns: dict[int, Packets]
) -> str | None:
    """Fill in the columns from here to the end, and say what, if anything, is wrong."""
    format_name = format_of(container)
    integrity = Integrity(source, format_name, declared_seconds(container))
    failures: list[str] = []
    noted = 0
    with ffmpeg_errors() as errors:
        for packet in read_packets(container, failures):
            if integrity.see(packet) or len(failures) > noted:
                noted = len(failures)
                for packets in columns.values():
                    packets.after_holes.add(len(packets.pts))
            if packet.stream_index in columns:
                columns[packet.stream_index].add(packet, format_name)
    failures += [text for _, component, text in errors if component == container.format.name]
    return integrity.verdict() or ("the file is damaged or cut short" if failures else None)


def declared_seconds(container: InputContainer) -> float:
    return (container.duration or 0) / av.time_base


def _main_stream(streams: list[VideoStream], columns: dict[int, Packets]) -> VideoStream:
    """The stream that a player would show, unless that is a still or a short preview."""
    most = max(len(packets.pts) for packets in columns.values())

    def preference(stream: VideoStream) -> tuple[bool, bool, int, int]:
        count = len(columns[stream.index].pts)
        is_default = bool(stream.disposition & Disposition.default)
        return count > 1 and count * 4 >= most, is_default, stream.width * stream.height, count

    return max(streams, key=preference)
