"""A video track's frames: through its index where that saves reading, and otherwise by a scan."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress

import numpy as np
from av.container import InputContainer

from facesift.core.errors import UnreadableError
from facesift.core.records import Frame, Indices
from facesift.core.settings import Sampling
from facesift.media.container import open_container
from facesift.media.decoder import Decoder, Picture
from facesift.media.display import Display, frame_of
from facesift.media.feed import Feed
from facesift.media.index import Index, UnreliableIndexError, may_have_index
from facesift.media.part import Part
from facesift.media.scan import OtherStreams, Scan, format_of, scan
from facesift.media.source import Source
from facesift.media.timeline import (
    Seconds,
    Timeline,
    build_timeline,
    middles,
    on_screen,
    spread,
    times_every,
)

UNCOUNTED = -1  # the index of a frame that was found without a scan
# In an MPEG-TS, a longer pause or tail may be where the video was under another PID.
_LONGEST_PAUSE_S, _LONGEST_TAIL_BYTES = 0.5, 128 * 1024


class Track(Part):
    """The one that a player would show, or else the one that is already `scanned`."""

    def __init__(self, source: Source, scanned: Scan | None = None) -> None:
        self.source, self._stack = source.window(0), ExitStack()
        self.others = OtherStreams()
        self._index: Index | None = None
        self._scanned: tuple[Scan, Timeline] | None = None
        self._open_decoder: Decoder | None = None
        self._failed, self._indexed_s = False, 0.0
        if scanned:
            self._take(scanned)
            return
        try:
            self._begin(self._open())
        except BaseException:
            self.close()
            raise

    @property
    def duration_s(self) -> float:
        return self._scanned[1].duration_s if self._scanned else self._indexed_s

    @property
    def times(self) -> Seconds:
        return self._timeline.times

    @property
    def damage(self) -> str | None:
        failed = self._failed or (self._open_decoder and self._open_decoder.failed)
        found = self._scanned[0].damage if self._scanned else None
        return found or ("some frames do not decode" if failed else None)

    @property
    def last_position(self) -> int:
        """Where in the file its last packet is."""
        if self._index:
            return self._index.last_position
        return int(np.max(self._whole[0].packets.positions))

    @property
    def may_be_joined(self) -> bool:
        """Whether its packets show signs of another recording among them."""
        if self._index:
            return False
        return bool(self.damage or self._timeline.restarts) or (
            self.format_name == "mpegts"
            and (
                bool(self.others.scans)
                or len(self._whole[0].packets.start_codes) > 1
                or np.diff(self.times).max(initial=0) > _LONGEST_PAUSE_S
                or self.source.size - self.last_position > _LONGEST_TAIL_BYTES
            )
        )

    def close(self) -> None:
        self._failed |= bool(self._open_decoder and self._open_decoder.failed)
        self._index = self._open_decoder = None
        self._stack.close()

    def frames(self, count: int, sampling: Sampling) -> Iterator[Frame]:
        self._resume()
        return self._sample(middles(self.duration_s, count), lambda: self.spread(count), sampling)

    def frames_every(self, seconds: float, sampling: Sampling) -> Iterator[Frame]:
        self._resume()
        wanted_s = times_every(seconds, self.duration_s)
        return self._sample(wanted_s, lambda: self.every(seconds), sampling)

    def frames_near(self, wanted_s: Seconds) -> Iterator[Frame]:
        self._resume()
        wanted_s = np.minimum(wanted_s, self.duration_s)
        served = 0
        for frame in self._through_index(wanted_s, Sampling.EVEN):
            served += 1
            yield frame
        if served == len(wanted_s):
            return
        ranks = on_screen(self.times, wanted_s)
        for picture in self._decoder.pictures(np.unique(ranks[served:])):
            reached = int(np.searchsorted(ranks, picture.rank, side="right"))
            yield from [self._render(picture)] * (reached - served)
            served = reached

    def frames_at(self, indices: Indices) -> Iterator[Frame]:
        decoder, found = self._decoder, False
        for picture in decoder.pictures(indices):
            found = True
            yield self._render(picture)
        if found:
            return
        good = np.array(decoder.decodable_ranks(), np.intp)
        if len(good):
            times = self.times[good]
            for picture in decoder.pictures(good[spread(times, times[-1], len(indices))]):
                found = True
                yield self._render(picture)
        if not found:
            raise UnreadableError("no frame decodes; the file is damaged or encrypted")

    def frame_at(self, index: int) -> Frame | None:
        picture = self._decoder.picture(index)
        return self._render(picture) if picture and picture.rank == index else None

    def _sample(
        self, wanted_s: Seconds, indices: Callable[[], Indices], sampling: Sampling
    ) -> Iterator[Frame]:
        """The frames of `wanted_s`. A scan takes over wherever the index gives out."""
        served, reached_s = 0, -math.inf
        if self._index and self._index.keeps_apart(wanted_s):
            for frame in self._through_index(wanted_s, sampling):
                if frame.time_s <= reached_s:
                    break
                served, reached_s = served + 1, frame.time_s
                yield frame
        if served == len(wanted_s):
            return
        timeline = self._timeline
        ranks = timeline.sampled(indices(), sampling)
        if served:
            left = ranks[served:][timeline.times[ranks[served:]] > reached_s]
            yield from map(self._render, self._decoder.pictures(left))
        else:
            yield from self.frames_at(ranks)

    def _through_index(self, wanted_s: Seconds, sampling: Sampling) -> Iterator[Frame]:
        """The frames of as many of the first times as the index is good for."""
        if self._index and self._index.saves_reading(wanted_s):
            with suppress(UnreliableIndexError):
                for picture, decoder in self._index.pictures(wanted_s, sampling):
                    yield frame_of(picture, decoder, self._display, UNCOUNTED)

    def _resume(self) -> None:
        if not (self._index or self._scanned):
            self._begin(self._open())

    def _begin(self, container: InputContainer) -> None:
        self.format_name = format_of(container)
        if not may_have_index(container):
            self._scan(container)
            return
        try:
            self._index = Index(container, self.source)
            self._indexed_s = self._index.duration_s
            self._display = Display(self._index.pixel_aspect, self._index.margins)
        except UnreliableIndexError:
            self._scan(self._open())

    @property
    def _whole(self) -> tuple[Scan, Timeline]:
        return self._scanned or self._scan(self._open())

    @property
    def _timeline(self) -> Timeline:
        return self._whole[1]

    @property
    def _decoder(self) -> Decoder:
        whole = self._whole  # a scan leaves a decoder open
        return self._open_decoder or self._attach(self._open(), *whole)

    def _open(self) -> InputContainer:
        """From the start. The source has one position, so what was open before is closed."""
        self.close()
        return self._stack.enter_context(open_container(self.source))

    def _scan(self, container: InputContainer) -> tuple[Scan, Timeline]:
        found, self.others = scan(container, self.source)
        whole = self._take(found)
        self._attach(container, *whole)
        return whole

    def _take(self, found: Scan) -> tuple[Scan, Timeline]:
        self._display = Display(found.pixel_aspect, found.margins)
        self._scanned = found, build_timeline(found)
        return self._scanned

    def _attach(self, container: InputContainer, found: Scan, timeline: Timeline) -> Decoder:
        feed = self._stack.enter_context(closing(Feed(self.source, container, found)))
        self._open_decoder = Decoder(feed, timeline)
        return self._open_decoder

    def _render(self, picture: Picture) -> Frame:
        return frame_of(picture, self._decoder, self._display, picture.rank)
