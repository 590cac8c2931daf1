"""The stretch of a video that each sampled frame stands for."""

import numpy as np
from numpy.typing import ArrayLike

from facesift.core.records import Floats


class Coverage:
    def __init__(self, times_s: list[float], duration_s: float | None) -> None:
        self._is_still = duration_s is None  # it has no time to measure
        times = np.array(times_s)
        self._times, self._end_s = times, max(duration_s or 0, times[-1])
        gaps = np.diff(times, prepend=0, append=self._end_s)
        # Halfway to its neighbours, but a frame does not speak for a long hole beside it.
        usual = np.median(gaps[1:-1]) if len(times) > 1 else np.inf
        reach = np.minimum(np.concatenate([gaps[:1], gaps[1:-1] / 2, gaps[-1:]]), usual)
        self._starts: Floats = times - reach[:-1]
        self._ends: Floats = times + reach[1:]

    def longest_gap_s(self, passed_over_s: ArrayLike = ()) -> float | None:
        if self._is_still:
            return None
        times = np.setdiff1d(self._times, passed_over_s)
        return float(np.diff(times, prepend=0, append=self._end_s).max())

    def seconds(self, times_s: Floats) -> float | None:
        if self._is_still:
            return None
        return float((self._ends - self._starts)[np.isin(self._times, times_s)].sum())

    def span(self, times_s: Floats) -> tuple[float | None, float | None]:
        if self._is_still:
            return None, None
        first, last = np.searchsorted(self._times, [times_s.min(), times_s.max()])
        return float(self._starts[first]), float(self._ends[last])
