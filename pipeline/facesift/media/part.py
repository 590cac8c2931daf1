"""One run of pictures in a file: a video track, an animation, or a photograph."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from facesift.core.records import Frame, Indices
from facesift.core.settings import Sampling
from facesift.media.timeline import Seconds, on_screen, spread, times_every


class Part(ABC):
    """Its times and indices count from its own first picture. See `VideoReader`."""

    @property
    @abstractmethod
    def times(self) -> Seconds: ...

    @property
    @abstractmethod
    def duration_s(self) -> float | None: ...

    @property
    @abstractmethod
    def damage(self) -> str | None: ...

    @abstractmethod
    def frames_at(self, indices: Indices) -> Iterator[Frame]: ...

    @abstractmethod
    def close(self) -> None:
        """Gives up its decoder, until more frames are asked for."""

    @property
    def span_s(self) -> float:
        """Still pictures count as a second each, so that a time names one of them."""
        return len(self.times) if self.duration_s is None else self.duration_s

    def spread(self, count: int) -> Indices:
        return spread(self.times, self.span_s, count)

    def every(self, seconds: float) -> Indices:
        if self.duration_s is None:
            return np.arange(len(self.times))
        return np.unique(on_screen(self.times, times_every(seconds, self.duration_s)))

    def frames(self, count: int, sampling: Sampling) -> Iterator[Frame]:
        return self.frames_at(self.spread(count))

    def frames_every(self, seconds: float, sampling: Sampling) -> Iterator[Frame]:
        return self.frames_at(self.every(seconds))

    def frames_near(self, wanted_s: Seconds) -> Iterator[Frame]:
        indices, served = on_screen(self.times, wanted_s), 0
        for frame in self.frames_at(np.unique(indices)):
            reached = int(np.searchsorted(indices, frame.index, side="right"))
            yield from [frame] * (reached - served)
            served = reached

    def frame_at(self, index: int) -> Frame | None:
        return next(self.frames_at(np.array([index])), None)
