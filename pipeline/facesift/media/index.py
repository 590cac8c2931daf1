"""Reading only the wanted parts of a long file, for as long as its packets bear its index out."""

import math
from collections.abc import Iterator
from itertools import groupby, pairwise

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard

from facesift.core.errors import UnreadableError
from facesift.core.settings import MAX_DURATION_S, Sampling
from facesift.media.aperture import margins_of
from facesift.media.container import (
    Packet,
    check_size,
    codec_of,
    ffmpeg_errors,
    leans_on_first_packet,
    read_packets,
    take_in,
)
from facesift.media.decoder import Decoder, Picture
from facesift.media.feed import HeldFeed
from facesift.media.packets import NO_TIME, Packets, empty_columns
from facesift.media.scan import (
    declared_seconds,
    describe,
    format_of,
    has_one_stream,
    is_encrypted,
    is_in_fragments,
    moving_picture_streams,
    read_through,
)
from facesift.media.source import Source
from facesift.media.timeline import LAST_PICTURES, Seconds, Timeline, build_timeline, on_screen

_FORMATS = {"mov", "matroska"}
# Scanning a shorter video, or one of which more than this share is wanted, costs no more.
_SHORTEST_S, _LARGEST_SHARE = 60, 0.5
# At most 16 pictures are stored before one that is shown earlier, and the deinterlacer needs the
# picture after the wanted one.
_LOOKAHEAD = 18
_MOST_HELD_BYTES = 256 * 2**20
_MOST_TICKS = 2**62  # a damaged clock can pass what FFmpeg takes
# An index whose last keyframe is further than this share from the end covers only part of the file.
_LONGEST_TAIL_SHARE = 0.5


class UnreliableIndexError(Exception):
    """Only a scan of the whole file can say what it holds."""


def may_have_index(container: InputContainer) -> bool:
    return (
        format_of(container) in _FORMATS
        and _SHORTEST_S <= declared_seconds(container) <= MAX_DURATION_S
        and has_one_stream(container)
    )


class Index:
    """The index only says where to look. Every time comes from packets, as in a scan."""

    def __init__(self, container: InputContainer, source: Source) -> None:
        self._container, self._format = container, format_of(container)
        (self._stream,) = moving_picture_streams(container)
        check_size(self._stream.width, self._stream.height)
        self._codec = codec_of(self._stream)
        if is_encrypted(self._stream) or (
            is_in_fragments(self._format, source) and self._goes_back()
        ):
            raise UnreliableIndexError
        self.margins = margins_of(self._stream, self._format, source)
        about = describe(
            self._stream, self._format, empty_columns(self._stream), None, self.margins
        )
        self._tick_s, self._interval_s = about.tick_s, about.frame_interval_s
        self.pixel_aspect = about.pixel_aspect
        head = self._hold(-math.inf)
        self._start_s = self._timeline(self._columns(head), None).start_s
        if leans_on_first_packet(self._codec):
            take_in(self._codec, head[0])
        self._seek(head[0].pts or 0)  # Matroska's cues are read at the first seek
        self.duration_s, self.last_position = self._read_tail(source)
        for stream in container.streams:
            if stream.index != self._stream.index:
                stream.discard = Discard.all

    def saves_reading(self, wanted_s: Seconds) -> bool:
        last_wanted = {self._keyframe_s(time_s): time_s for time_s in wanted_s.tolist()}
        beyond_s = _LOOKAHEAD * self._interval_s
        read_s = sum(time_s - keyframe + beyond_s for keyframe, time_s in last_wanted.items())
        return read_s < _LARGEST_SHARE * self.duration_s

    def keeps_apart(self, wanted_s: Seconds) -> bool:
        """Whether a keyframe lies between each two, so that no picture is wanted twice."""
        return len(set(map(self._keyframe_s, wanted_s.tolist()))) == len(wanted_s)

    def pictures(self, wanted_s: Seconds, sampling: Sampling) -> Iterator[tuple[Picture, Decoder]]:
        """One picture and its decoder for each of these ascending times."""
        after_s = 0.0
        for _, group in groupby(wanted_s.tolist(), self._keyframe_s):
            near = np.array(list(group))
            yield from self._decode(near, sampling, after_s)
            after_s = near[-1]

    def _goes_back(self) -> bool:
        entries = self._stream.index_entries
        return any(later.timestamp < earlier.timestamp for earlier, later in pairwise(entries))

    def _decode(
        self, wanted_s: Seconds, sampling: Sampling, after_s: float
    ) -> Iterator[tuple[Picture, Decoder]]:
        packets = self._excerpt(wanted_s[0], wanted_s[-1])
        timeline = self._timeline(self._columns(packets), self._start_s)
        wanted = timeline.sampled(on_screen(timeline.times, wanted_s), sampling, after_s)
        ranks, repeats = np.unique(wanted, return_counts=True)
        decoder = Decoder(HeldFeed(self._codec, packets), timeline)
        pictures = decoder.pictures(ranks)
        for rank, count in zip(ranks.tolist(), repeats.tolist(), strict=True):
            picture = next(pictures, None)
            if picture is None or picture.rank != rank or decoder.failed:
                raise UnreliableIndexError
            yield from [(picture, decoder)] * count

    def _excerpt(self, first_s: float, last_s: float) -> list[Packet]:
        """The packets from a keyframe shown by `first_s` to a little beyond `last_s`."""
        target = self._ticks(first_s)
        # A keyframe is stored earlier than it is shown, so the first that is found may be too late.
        for _ in range(3):
            self._seek(target)
            packets = self._hold(self._ticks(last_s) + 1)
            shown = packets[0].pts or 0
            # Where an edit list has cut, two packets can claim one time.
            if not packets[0].is_keyframe or any(packet.is_discard for packet in packets):
                break
            if shown * self._tick_s - self._start_s <= max(first_s, 0):
                return packets
            target = min(target, packets[0].dts or shown) - 1
        raise UnreliableIndexError

    def _hold(self, last_ticks: float) -> list[Packet]:
        """The packets from here until no picture shown by `last_ticks` can be still to come."""
        packets: list[Packet] = []
        failures: list[str] = []
        size = later = 0
        with ffmpeg_errors() as errors:
            for packet in read_packets(self._container, failures):
                if packet.stream_index == self._stream.index:
                    packets.append(packet)
                    size += packet.size
                    later += not packet.is_discard and (packet.pts or 0) > last_ticks
                if later == _LOOKAHEAD or size > _MOST_HELD_BYTES or failures:
                    break
        complained = any(component == self._container.format.name for _, component, _ in errors)
        if not packets or size > _MOST_HELD_BYTES or failures or complained:
            raise UnreliableIndexError
        return packets

    def _read_tail(self, source: Source) -> tuple[float, int]:
        """The last packets give the true length, and show whether the file is cut short."""
        declared_s = declared_seconds(self._container)
        last_keyframe_s = self._keyframe_s(2 * declared_s)
        if last_keyframe_s < (1 - _LONGEST_TAIL_SHARE) * declared_s:
            raise UnreliableIndexError
        self._seek(self._ticks(last_keyframe_s - 2 * LAST_PICTURES * self._interval_s))
        columns = empty_columns(self._stream)
        if read_through(self._container, source, {self._stream.index: columns}):
            raise UnreliableIndexError
        timeline = self._timeline(columns, self._start_s)
        if len(timeline.times) < LAST_PICTURES or timeline.times[-1] < last_keyframe_s:
            raise UnreliableIndexError
        return timeline.duration_s, max(columns.positions)

    def _columns(self, packets: list[Packet]) -> Packets:
        columns = empty_columns(self._stream)
        for packet in packets:
            columns.add(packet, self._format)
        return columns

    def _timeline(self, columns: Packets, start_s: float | None) -> Timeline:
        is_odd = columns.corrupt or columns.reconfigures or columns.encrypted
        if is_odd or NO_TIME in columns.pts or not any(columns.keyframe):
            raise UnreliableIndexError
        if start_s is not None:
            columns.opening.clear()  # an excerpt is wanted only from its keyframe on
        try:
            about = describe(self._stream, self._format, columns, None, self.margins)
            timeline = build_timeline(about, start_s)
        except UnreadableError as error:
            raise UnreliableIndexError from error
        if timeline.restarts:
            raise UnreliableIndexError
        return timeline

    def _keyframe_s(self, time_s: float) -> float:
        """About when the last indexed keyframe by this time is."""
        entries = self._stream.index_entries
        place = entries.search_timestamp(self._ticks(time_s))
        return entries[place].timestamp * self._tick_s - self._start_s if place >= 0 else 0

    def _ticks(self, time_s: float) -> int:
        ticks = math.floor((self._start_s + max(time_s, 0)) / self._tick_s)
        if abs(ticks) > _MOST_TICKS:
            raise UnreliableIndexError
        return ticks

    def _seek(self, ticks: int) -> None:
        try:
            self._container.seek(ticks, stream=self._stream)
        except av.FFmpegError as error:
            raise UnreliableIndexError from error
