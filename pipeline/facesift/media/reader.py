"""A video's frames: through its index where that saves reading, and otherwise by a scan."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from facesift.core.errors import UnreadableError
from facesift.core.records import Frame, Indices
from facesift.core.settings import Sampling
from facesift.media.container import Source, as_source, open_container
from facesift.media.decoder import Decoder, Picture
from facesift.media.display import Display
from facesift.media.feed import Feed
from facesift.media.index import Index, NotBorneOutError, may_have_index
from facesift.media.scan import scan
from facesift.media.timeline import (
    Seconds,
    Timeline,
    build_timeline,
    middles,
    on_screen,
    spread,
    times_every,
)
from facesift.storage.files import open_regular

UNCOUNTED = -1  # the index of a frame that was found without a scan
_ROUNDING_S = 1e-6


@dataclass(frozen=True)
class _Scanned:
    timeline: Timeline
    decoder: Decoder
    damage: str | None


class VideoReader:
    """Whatever goes by a frame's index, `len` included, scans the whole file."""

    def __init__(self, source: Source, stack: ExitStack) -> None:
        self._source, self._stack = source, stack
        self._index: Index | None = None
        self._scanned: _Scanned | None = None
        container = self._open()
        if not may_have_index(container):
            self._scan(container)
            return
        try:
            self._index = Index(container, source)
            self._display = Display(self._index.pixel_aspect)
        except NotBorneOutError:
            self._scan(self._open())

    @property
    def duration_s(self) -> float:
        return (self._index or self._whole.timeline).duration_s

    @property
    def damage(self) -> str | None:
        """What is wrong with the file. Reading its frames can reveal more."""
        if self._scanned is None:
            return None
        failed = self._scanned.decoder.failed
        return self._scanned.damage or ("some frames do not decode" if failed else None)

    def __len__(self) -> int:
        return len(self._whole.timeline.times)

    def frames(self, count: int, sampling: Sampling = Sampling.EVEN) -> Iterator[Frame]:
        """`count` distinct frames in order of time; fewer if the video is short or damaged."""
        return self._sample(middles(self.duration_s, count), lambda: self.spread(count), sampling)

    def frames_every(self, seconds: float, sampling: Sampling = Sampling.EVEN) -> Iterator[Frame]:
        """A frame for each `seconds` of video, and at least one. No picture comes twice."""

        def indices() -> Indices:
            times = self._whole.timeline.times
            return np.unique(on_screen(times, times_every(seconds, self.duration_s)))

        return self._sample(times_every(seconds, self.duration_s), indices, sampling)

    def frames_near(self, times_s: Iterable[float]) -> Iterator[Frame]:
        """The frame on screen at each of these ascending times; a `time_s` names its own frame.

        The next frame stands in for one that does not decode. With none left, the frames end.
        """
        wanted_s = np.clip(np.fromiter(times_s, np.float64) + _ROUNDING_S, 0, self.duration_s)
        served = 0
        for frame in self._through_index(wanted_s, Sampling.EVEN):
            served += 1
            yield frame
        if served == len(wanted_s):
            return
        ranks = on_screen(self._whole.timeline.times, wanted_s)
        for picture in self._whole.decoder.pictures(np.unique(ranks[served:])):
            reached = int(np.searchsorted(ranks, picture.rank, side="right"))
            yield from [self._render(picture)] * (reached - served)
            served = reached

    def spread(self, count: int) -> Indices:
        """The indices of `frames(count)`."""
        timeline = self._whole.timeline
        return spread(timeline.times, timeline.duration_s, count)

    def frames_at(self, indices: Indices) -> Iterator[Frame]:
        """If none of these ascending indices decodes, as many others as possible stand in."""
        decoder, found = self._whole.decoder, False
        for picture in decoder.pictures(indices):
            found = True
            yield self._render(picture)
        if found:
            return
        good = np.array(decoder.decodable_ranks(), np.intp)
        if len(good):
            times = self._whole.timeline.times[good]
            for picture in decoder.pictures(good[spread(times, times[-1], len(indices))]):
                found = True
                yield self._render(picture)
        if not found:
            raise UnreadableError("no frame decodes; the file is damaged or encrypted")

    def frame_at(self, index: int) -> Frame | None:
        """Just this frame, if it decodes. Ascending indices cost one pass over the video."""
        picture = self._whole.decoder.picture(index) if index < len(self) else None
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
        timeline = self._whole.timeline
        ranks = timeline.sampled(indices(), sampling)
        if served:
            left = ranks[served:][timeline.times[ranks[served:]] > reached_s]
            yield from map(self._render, self._whole.decoder.pictures(left))
        else:
            yield from self.frames_at(ranks)

    def _through_index(self, wanted_s: Seconds, sampling: Sampling) -> Iterator[Frame]:
        """The frames of as many of the first times as the index is good for."""
        if self._index and self._index.saves_reading(wanted_s):
            with suppress(NotBorneOutError):
                for time_s, picture in self._index.pictures(wanted_s, sampling):
                    yield Frame(time_s, self._display.render(picture), UNCOUNTED)

    @property
    def _whole(self) -> _Scanned:
        return self._scanned or self._scan(self._open())

    def _open(self) -> InputContainer:
        """From the start. The file has one position, so what was open before is closed."""
        self._index = None
        self._stack.close()
        return self._stack.enter_context(open_container(self._source))

    def _scan(self, container: InputContainer) -> _Scanned:
        found = scan(container, self._source)
        feed = self._stack.enter_context(closing(Feed(self._source, container, found)))
        timeline = build_timeline(found)
        self._display = Display(found.pixel_aspect)
        self._scanned = _Scanned(timeline, Decoder(feed, timeline), found.damage)
        return self._scanned

    def _render(self, picture: Picture) -> Frame:
        time_s = float(self._whole.timeline.times[picture.rank])
        return Frame(time_s, self._display.render(picture), picture.rank)


@contextmanager
def open_video(path: str | os.PathLike[str]) -> Iterator[VideoReader]:
    with open_regular(path) as file, read_video(file) as video:
        yield video


@contextmanager
def read_video(file: BinaryIO) -> Iterator[VideoReader]:
    """Raises a `VideoError`, here or while frames are read, for a file that cannot be screened."""
    with as_source(file) as source, ExitStack() as stack:
        try:
            yield VideoReader(source, stack)
        except MemoryError:
            raise
        except av.FFmpegError as error:
            raise UnreadableError(f"its pictures cannot be converted ({error.strerror})") from error
