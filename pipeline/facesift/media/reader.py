"""A file's frames. Its parts are laid end to end, so that a time names one picture."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import BinaryIO

import av
import numpy as np

from facesift.core.errors import UnreadableError, VideoError
from facesift.core.records import Frame, Image, Indices
from facesift.core.settings import Sampling
from facesift.media.container import as_source
from facesift.media.contents import Contents, contents_of
from facesift.media.part import Part
from facesift.media.timeline import middles, on_screen, times_every
from facesift.media.track import UNCOUNTED
from facesift.storage.files import open_regular

__all__ = ["UNCOUNTED", "VideoReader", "open_video", "read_still", "read_video"]

_ROUNDING_S = 1e-6
_MOST_SAID = 3


class VideoReader:
    """Whatever goes by a frame's index, `len` included, scans the whole file."""

    def __init__(self, contents: Contents) -> None:
        self._parts, self._losses = contents.parts, contents.losses
        self._starts_s = np.cumsum([0, *(part.span_s for part in self._parts)])
        # How it was read, where that is not plain. Unlike `damage`, it means that nothing is wrong.
        self.remarks = _distinct(contents.remarks)
        self.has_unsampled_parts = False  # or pages

    @property
    def duration_s(self) -> float | None:
        """None for still pictures."""
        known = [part.duration_s for part in self._parts if part.duration_s is not None]
        return sum(known) if known else None

    @property
    def is_one_part(self) -> bool:
        return len(self._parts) == 1

    @property
    def damage(self) -> str | None:
        """What is wrong with the file, or was left out. Reading its frames can reveal more."""
        said = [part.damage for part in self._parts if part.damage]
        said += [f"a part of it was left out: {error}" for error in self._losses]
        return "; ".join(_distinct(said)) or None

    def __len__(self) -> int:
        return int(self._first_indices()[-1])

    def frames(self, count: int, sampling: Sampling = Sampling.EVEN) -> Iterator[Frame]:
        """`count` distinct frames in order of time; fewer if the video is short or damaged."""
        shares = self._shares(count)
        if unseen := shares.count(0):
            self.remarks.append(f"too few --frames to sample {unseen:,} of its parts")
        pairs = zip(shares, self._parts, strict=True)
        self.has_unsampled_parts = any(share < _pictures(part) for share, part in pairs)
        return self._frames(shares, sampling)

    def frames_throughout(self, fewest: int, gap_s: float, sampling: Sampling) -> Iterator[Frame]:
        """Like `frames`, with more if some would be further apart or a page would be left out."""
        shares = [
            max(share, _pictures(part), math.ceil((part.duration_s or 0) / gap_s))
            for share, part in zip(self._shares(fewest), self._parts, strict=True)
        ]
        return self._frames(shares, sampling)

    def _frames(self, shares: list[int], sampling: Sampling) -> Iterator[Frame]:
        places = np.flatnonzero(shares)
        return self._read(places, lambda part, at: part.frames(shares[at], sampling))

    def frames_every(self, seconds: float, sampling: Sampling = Sampling.EVEN) -> Iterator[Frame]:
        """A frame for each `seconds` of video, and one of each part. No picture comes twice."""
        times_every(seconds, self.duration_s or 0)  # refuses too many
        places = np.arange(len(self._parts))
        return self._read(places, lambda part, _: part.frames_every(seconds, sampling))

    def frames_near(self, times_s: Iterable[float]) -> Iterator[Frame]:
        """The frame on screen at each of these ascending times; a `time_s` names its own frame.

        The next frame stands in for one that does not decode. With none left, the frames end.
        """
        wanted_s = np.clip(np.fromiter(times_s, np.float64) + _ROUNDING_S, 0, self._starts_s[-1])
        places = on_screen(self._starts_s[:-1], wanted_s)
        return self._read(
            np.unique(places),
            lambda part, at: part.frames_near(wanted_s[places == at] - self._starts_s[at]),
        )

    def spread(self, count: int) -> Indices:
        """The indices of `frames(count)`."""
        each = zip(self._parts, self._shares(count), self._first_indices(), strict=False)
        return np.concatenate([part.spread(share) + first for part, share, first in each if share])

    def frames_at(self, indices: Indices) -> Iterator[Frame]:
        """If none of these ascending indices decodes, as many others as possible stand in."""
        firsts = self._first_indices()
        places = np.searchsorted(firsts[:-1], indices, side="right") - 1
        return self._read(
            np.unique(places),
            lambda part, at: part.frames_at(indices[places == at] - firsts[at]),
            firsts,
        )

    def frame_at(self, index: int) -> Frame | None:
        """Just this frame, if it decodes. Ascending indices cost one pass over the video."""
        firsts = self._first_indices()
        at = int(np.searchsorted(firsts, index, side="right")) - 1
        frame = self._parts[at].frame_at(index - firsts[at]) if index < firsts[-1] else None
        return frame and Frame(frame.time_s + float(self._starts_s[at]), frame.image, index)

    def close(self) -> None:
        for part in self._parts:
            part.close()

    def _shares(self, count: int) -> list[int]:
        """One frame for each part if there are enough, and the rest by length."""
        parts = len(self._parts)
        least = int(count >= parts)
        lengths = [part.span_s - (part.duration_s is None) for part in self._parts]
        ends = np.cumsum(lengths if any(lengths) else np.ones(parts))
        places = np.searchsorted(ends, middles(ends[-1], count - least * parts))
        return [least + int(more) for more in np.bincount(places, minlength=parts)]

    def _first_indices(self) -> Indices:
        return np.cumsum([0, *(len(part.times) for part in self._parts)])

    def _read(
        self,
        places: Indices,
        frames: Callable[[Part, int], Iterator[Frame]],
        firsts: Indices | None = None,
    ) -> Iterator[Frame]:
        if self.is_one_part:
            yield from frames(self._parts[0], 0) if len(places) else ()
            return
        found = False
        for at in places.tolist():
            with closing(self._parts[at]) as part:
                try:
                    for frame in frames(part, at):
                        found = True
                        time_s = frame.time_s + float(self._starts_s[at])
                        index = UNCOUNTED if firsts is None else frame.index + int(firsts[at])
                        yield replace(frame, time_s=time_s, index=index)
                except VideoError as error:
                    self._losses.append(error)
        if len(places) and not found and self._losses:
            raise self._losses[-1]


def _pictures(part: Part) -> int:
    """The fewest that show all of its pages, or that it is there."""
    return len(part.times) if part.duration_s is None else 1


def _distinct(said: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(said))[:_MOST_SAID]


@contextmanager
def open_video(path: str | os.PathLike[str]) -> Iterator[VideoReader]:
    with open_regular(path) as file, read_video(file) as video:
        yield video


@contextmanager
def read_video(file: BinaryIO) -> Iterator[VideoReader]:
    """Raises a `VideoError`, here or while frames are read, for a file that cannot be screened."""
    with as_source(file) as source:
        try:
            with closing(VideoReader(contents_of(source))) as video:
                yield video
        except MemoryError:
            raise
        except av.FFmpegError as error:
            raise UnreadableError(f"its pictures cannot be converted ({error.strerror})") from error


def read_still(file: BinaryIO) -> Image:
    """A photograph as a viewer shows it, or the first frame of anything else."""
    with read_video(file) as video:
        return next(video.frames_at(np.zeros(1, np.intp))).image
