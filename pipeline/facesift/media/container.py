"""Opening one file, and nothing that it names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

import av
import av.logging
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from facesift.core.errors import TooLargeError, UnreadableError
from facesift.core.settings import MAX_SIDE_PX
from facesift.media.boxes import sample_entries
from facesift.media.source import Source

if TYPE_CHECKING:
    Packet: TypeAlias = av.Packet[av.stream.Stream]
else:
    Packet = av.Packet

# Only formats that hold their own pictures. Playlists (HLS, DASH, concat) open the files and URLs
# that they name, and a protocol whitelist alone does not stop them.
_FORMATS = (
    "mov,matroska,avi,asf,flv,live_flv,mpeg,mpegts,mxf,gxf,dv,ogg,rm,nut,wtv,dhav,gif,apng,"
    "swf,ivf,yuv4mpegpipe,mjpeg,mpegvideo,m4v,h263,h264,hevc,vvc,vc1,obu,av1"
)
# Decoders pad their pictures, hence the slack.
_DECODER_OPTIONS = {"max_pixels": str((MAX_SIDE_PX + 128) ** 2)}
_WITH_QUANTISERS = {"export_side_data": "venc_params"}
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none", **_DECODER_OPTIONS}
# Each attempt to find the next packet gets through some 64 kB of damage.
_RESYNC_ATTEMPTS = 20_000


@contextmanager
def as_source(file: BinaryIO) -> Iterator[Source]:
    source = Source(file)
    try:
        yield source
    finally:
        # FFmpeg takes a failed read for the end of the file, but the storage is at fault.
        if source.failures:
            raise source.failures[0]


def open_container(source: Source) -> InputContainer:
    if source.size == 0:
        raise UnreadableError("the file is empty; copy it again")
    for _, tag, entry in sample_entries(source) if source.at(4, 4) == b"ftyp" else ():
        if tag == b"dav1":  # Dolby Vision's name for AV1, which FFmpeg does not know
            entry.read_as(-len(tag), b"av01")
    container = _open(source, _OPTIONS)
    if container.format.name.startswith("mov") and any(map(_is_frozen, container.streams.video)):
        container.close()
        return _open(source, _OPTIONS | {"ignore_editlist": "1"})
    return container


def _is_frozen(stream: VideoStream) -> bool:
    """Whether its edit list ends within its first picture, which a phone can make last minutes."""
    shown = (entry for entry in stream.index_entries if not entry.is_discard)
    return len(list(islice(shown, 2))) == 1 < stream.frames


def _open(source: Source, options: dict[str, str]) -> InputContainer:
    source.seek(0)
    with ffmpeg_errors() as errors:
        try:
            container = av.open(
                source, "r", source.format_name, options=options, metadata_errors="replace"
            )
        except MemoryError:
            raise
        except av.FFmpegError as error:
            raise UnreadableError(_explain(error, errors)) from error
    # A decoder that refuses a picture for its size forgets the size, and only the log has it.
    refused = re.search(r"Picture size (\d+)x(\d+)", " ".join(text for _, _, text in errors))
    if refused and not any(s.codec_context and s.width for s in container.streams.video):
        container.close()
        raise _too_large(int(refused[1]), int(refused[2]))
    return container


def codec_of(stream: VideoStream) -> VideoCodecContext:
    codec = stream.codec_context
    if not codec.is_open:
        codec.thread_count = 1
        codec.options = _DECODER_OPTIONS | (_WITH_QUANTISERS if codec.name == "h264" else {})
    return codec


def leans_on_first_packet(codec: VideoCodecContext) -> bool:
    """FFmpeg allows for faults in old x264's 4:4:4 if it has seen the packet naming the release."""
    return codec.name == "h264" and "4:4:4" in (codec.profile or "")


def take_in(codec: VideoCodecContext, packet: Packet) -> None:
    """For what it says of the stream. Its picture, which may need others, is thrown away."""
    codec.skip_frame = "DEFAULT"
    with suppress(av.InvalidDataError):
        codec.decode(packet)
    codec.flush_buffers()


def packet_of(data: bytes) -> Packet:
    """A decoder reads past the end of damaged data, where only FFmpeg's own packets have zeros."""
    packet = Packet(len(data))
    packet.update(data)
    return packet


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE_PX:
        raise _too_large(width, height)


def read_packets(container: InputContainer, failures: list[str] | None = None) -> Iterator[Packet]:
    """Every stream's packets, reading on past damage, which is noted in `failures`."""
    attempts = 0
    while attempts < _RESYNC_ATTEMPTS:
        try:
            for packet in container.demux():
                if packet.size:
                    attempts = 0
                    yield packet
                elif packet.dts is None and packet.pts is None:
                    break  # PyAV adds empty packets at the end
        except MemoryError:
            raise
        except av.FFmpegError as error:
            if failures is not None and not attempts:
                failures.append(str(error.strerror))
            attempts += 1
        else:
            return


@contextmanager
def ffmpeg_errors() -> Iterator[list[tuple[int, str, str]]]:
    """What FFmpeg only logs, as (level, component, message)."""
    level, skip_repeated = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as errors:
            yield errors
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(skip_repeated)


def _explain(error: av.FFmpegError, errors: list[tuple[int, str, str]]) -> str:
    said = " ".join(message for _, _, message in errors)
    if "moov atom not found" in said:
        return "the index (moov atom) is missing, as in an unfinished upload; copy it again"
    if "not on whitelist" in said:
        if found := re.search(r"(\w+)_(?:pipe|anim)", " ".join(name for _, name, _ in errors)):
            name = found[1].upper().replace("JPEG", "JPEG ").strip()
            return f"pictures in the {name} format are not read; save it as JPEG or PNG"
        return "not a video but a playlist, sound or text; give the video itself"
    return f"not a video or a known kind of picture, or its header is damaged ({error.strerror})"


def _too_large(width: int, height: int) -> TooLargeError:
    return TooLargeError(
        f"the picture is {width}x{height} and the limit is {MAX_SIDE_PX} px a side; "
        "screen a smaller copy"
    )
