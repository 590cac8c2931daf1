"""One pass over a file's packets, without decoding: headers are too often absent or wrong."""

from contextlib import suppress
from dataclasses import dataclass, field

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from facesift.core.errors import TooLargeError, UnreadableError, VideoError
from facesift.core.settings import MAX_DURATION_S
from facesift.media.aperture import Margins, margins_of
from facesift.media.boxes import box
from facesift.media.container import check_size, ffmpeg_errors, read_packets
from facesift.media.integrity import Integrity
from facesift.media.packets import Packets, empty_columns
from facesift.media.signatures import HEAD_BYTES, is_heif_sequence
from facesift.media.source import Source

# These have a clock that may restart, as where recordings were joined.
RESTARTING_FORMATS = {"mpegts", "mpeg"}
CLOCK_JUMP_S = 600
_ASSUMED_RATE = 25  # FFmpeg's own guess, for a bare stream that states none
_MOST_TRACKS = 16
ENCRYPTED = "the video is encrypted (DRM); screen a copy that is not"
_UNKNOWN_CODEC = "the video's codec is unknown or encrypted; convert it to H.264"


@dataclass(frozen=True, kw_only=True)
class Scan:
    """A video stream, in plain values that outlive its container."""

    number: int
    format_name: str
    tick_s: float
    frame_interval_s: float
    reorders: bool
    pixel_aspect: float | None  # None where only the codec states it, and may change it
    margins: Margins
    packets: Packets
    leading_times: list[int]
    damage: str | None


@dataclass
class OtherStreams:
    """The video streams besides the one that a player would show first."""

    scans: list[Scan] = field(default_factory=list)
    losses: list[VideoError] = field(default_factory=list)
    has_still: bool = False


def check_duration(seconds: float) -> None:
    if seconds > MAX_DURATION_S:
        raise TooLargeError(
            f"the video is longer than the limit of {MAX_DURATION_S // 3600} hours; split it"
        )


def scan(container: InputContainer, source: Source) -> tuple[Scan, OtherStreams]:
    format_name = format_of(container)
    streams = moving_picture_streams(container)
    check_size(*min(((stream.width, stream.height) for stream in streams), key=max))
    _refuse_if_long(container, format_name)
    fragmented = is_in_fragments(format_name, source)
    columns = {stream.index: empty_columns(stream, fragmented) for stream in streams}
    damage = read_through(container, source, columns)
    main = _main_stream(streams, columns)

    def described(stream: VideoStream) -> Scan:
        check_size(stream.width, stream.height)
        packets = columns[stream.index]
        if not packets.pts:
            raise UnreadableError("the video stream holds no frames; copy the file again")
        if is_encrypted(stream) or (packets.encrypted and all(packets.hidden)):
            raise UnreadableError(ENCRYPTED)
        own = "the file is damaged or cut short" if packets.corrupt else None
        own = "its encrypted part was left out" if packets.encrypted else damage or own
        return describe(stream, format_name, packets, own, margins_of(stream, format_name, source))

    first, others = described(main), OtherStreams()
    if is_heif_sequence(source.head(HEAD_BYTES)):
        return first, others  # the rest are its poster and its transparency
    for stream in _not_cover_art(container):
        count = len(columns[stream.index].pts) if stream.index in columns else None
        others.has_still |= stream is not main and count == 1
        try:
            if count is None:
                raise UnreadableError(_UNKNOWN_CODEC)
            if stream is not main and count > 1:
                if len(others.scans) + 1 == _MOST_TRACKS:
                    raise TooLargeError(f"the limit is {_MOST_TRACKS} video tracks")
                others.scans.append(described(stream))
        except VideoError as error:
            others.losses.append(error)
    return first, others


def is_in_fragments(format_name: str, source: Source) -> bool:
    return format_name == "mov" and box(source, b"moov", b"mvex").size > 0


def is_encrypted(stream: VideoStream) -> bool:
    """WebM says so of a track. MP4 says so of each packet."""
    return "enc_key_id" in stream.metadata


def format_of(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def describe(
    stream: VideoStream, format_name: str, packets: Packets, damage: str | None, margins: Margins
) -> Scan:
    return Scan(
        number=stream.index,
        format_name=format_name,
        tick_s=float(stream.time_base or 1),
        frame_interval_s=float(1 / (stream.guessed_rate or _ASSUMED_RATE)),
        reorders=stream.codec_context.has_b_frames,
        pixel_aspect=None
        if format_name in RESTARTING_FORMATS
        else float(stream.sample_aspect_ratio or 1),
        margins=margins,
        packets=packets,
        leading_times=packets.leading_times(stream),
        damage=damage,
    )


def _not_cover_art(container: InputContainer) -> list[VideoStream]:
    art = Disposition.attached_pic | Disposition.timed_thumbnails
    return [stream for stream in container.streams.video if not stream.disposition & art]


def has_one_stream(container: InputContainer) -> bool:
    return len(moving_picture_streams(container)) == len(_not_cover_art(container)) == 1


def moving_picture_streams(container: InputContainer) -> list[VideoStream]:
    streams = _not_cover_art(container)
    if not streams:
        holds = "only sound" if container.streams.audio else "no video stream"
        raise UnreadableError(f"the file has {holds}, so there is nothing to screen")
    decodable = [stream for stream in streams if stream.codec_context is not None]
    if not decodable:
        raise UnreadableError(_UNKNOWN_CODEC)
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
