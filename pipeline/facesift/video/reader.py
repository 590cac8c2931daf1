"""Frames spread evenly over a video."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

import av
import numpy as np

from facesift.errors import UnreadableError
from facesift.files import open_regular
from facesift.records import Frame, Indices
from facesift.video.container import as_source, open_container
from facesift.video.decoder import Decoder, Picture
from facesift.video.display import Display
from facesift.video.feed import Feed
from facesift.video.scan import Scan, scan
from facesift.video.timeline import build_timeline, moments_every, on_screen, spread

_ROUNDING_S = 1e-6


class VideoReader:
    def __init__(self, found: Scan, feed: Feed) -> None:
        self._scan = found
        self._timeline = build_timeline(found)
        self._decoder = Decoder(feed, self._timeline)
        self._display = Display(found.pixel_aspect)

    @property
    def duration_s(self) -> float:
        return float(self._timeline.duration_s)

    @property
    def damage(self) -> str | None:
        """What is wrong with the file. Reading its frames can reveal more."""
        return self._scan.damage or ("some frames do not decode" if self._decoder.failed else None)

    def __len__(self) -> int:
        return len(self._timeline.times)

    def frames(self, count: int) -> Iterator[Frame]:
        """`count` distinct frames in order of time; fewer if the video is short or damaged."""
        return self.frames_at(spread(self._timeline.times, self.duration_s, count))

    def frames_every(self, seconds: float) -> Iterator[Frame]:
        """A frame for each `seconds` of video, and at least one. No picture comes twice."""
        moments = moments_every(seconds, self.duration_s)
        return self.frames_at(np.unique(on_screen(self._timeline.times, moments)))

    def frames_near(self, times_s: Iterable[float]) -> Iterator[Frame]:
        """The frame on screen at each of these ascending times; a `time_s` names its own frame.

        The next frame stands in for one that does not decode. With none left, the frames end.
        """
        moments = np.fromiter(times_s, np.float64) + _ROUNDING_S
        ranks = on_screen(self._timeline.times, moments)
        served = 0
        for picture in self._decoder.pictures(np.unique(ranks)):
            reached = int(np.searchsorted(ranks, picture.rank, side="right"))
            yield from [self._render(picture)] * (reached - served)
            served = reached

    def frames_at(self, indices: Indices) -> Iterator[Frame]:
        """If none of these ascending indices decodes, as many others as possible stand in."""
        found = False
        for picture in self._decoder.pictures(indices):
            found = True
            yield self._render(picture)
        if found:
            return
        good = np.array(self._decoder.decodable_ranks(), np.intp)
        if len(good):
            times = self._timeline.times[good]
            for picture in self._decoder.pictures(good[spread(times, times[-1], len(indices))]):
                found = True
                yield self._render(picture)
        if not found:
            raise UnreadableError("no frame decodes; the file is damaged or encrypted")

    def frame_at(self, index: int) -> Frame | None:
        """Just this frame, if it decodes. Ascending indices cost one pass over the video."""
        picture = self._decoder.picture(index) if index < len(self) else None
        return self._render(picture) if picture and picture.rank == index else None

    def _render(self, picture: Picture) -> Frame:
        time_s = float(self._timeline.times[picture.rank])
        return Frame(time_s, self._display.render(picture), picture.rank)


@contextmanager
def open_video(path: str | os.PathLike[str]) -> Iterator[VideoReader]:
    with open_regular(path) as file, read_video(file) as video:
        yield video


@contextmanager
def read_video(file: BinaryIO) -> Iterator[VideoReader]:
    """Raises a `VideoError`, here or while frames are read, for a file that cannot be screened."""
    with as_source(file) as source, open_container(source) as container:
        try:
            found = scan(container, source)
            with closing(Feed(source, container, found)) as feed:
                yield VideoReader(found, feed)
        except MemoryError:
            raise
        except av.FFmpegError as error:
            raise UnreadableError(f"its pictures cannot be converted ({error.strerror})") from error
