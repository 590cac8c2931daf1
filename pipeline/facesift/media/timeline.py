"""When each packet's picture is shown, and where decoding must start to reach it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facesift.core.errors import TooLargeError, UnreadableError
from facesift.core.records import Indices
from facesift.core.settings import MAX_FRAMES, Sampling
from facesift.media.packets import DECODE_TIME_FORMATS, NO_TIME
from facesift.media.scan import (
    CLOCK_JUMP_S,
    RESTARTING_FORMATS,
    Scan,
    check_duration,
)

Seconds = NDArray[np.float64]

_LONGEST_REORDERING = 32
# The last picture is taken to last as long as this many before it usually do.
LAST_PICTURES = 16


@dataclass(frozen=True)
class Timeline:
    """A packet's *ordinal* is its place in the file; a picture's *rank* is its place on screen."""

    times: Seconds  # by rank, from zero
    duration_s: float
    start_s: float  # the file's clock at zero
    ordinals: Indices  # by rank
    ranks: Indices  # by ordinal; -1 for a packet that is never shown
    keyframes: Indices  # ordinals
    # Pictures are reordered but the file does not say how, so only the decoder knows their ranks.
    order_unknown: bool
    restarts: bool  # the file's clock does, as where recordings were joined

    def keyframe_for(self, rank: int, lead: int = 0) -> int:
        """The ordinal to decode from, at least `lead` packets before the nearest such place."""
        keyframe = self.keyframe_by(int(self.ordinals[rank]))
        # In an open GOP, the pictures shown just before a keyframe are stored after it.
        if self.ranks[keyframe] > rank:
            keyframe = self.keyframe_by(keyframe - 1)
        return self.keyframe_by(keyframe - lead)

    def keyframe_by(self, ordinal: int) -> int:
        """The last keyframe at or before this packet, or else the first of all."""
        place = int(np.searchsorted(self.keyframes, ordinal, side="right")) - 1
        return int(self.keyframes[max(0, place)])

    def sampled(self, ranks: Indices, sampling: Sampling, after_s: float = 0) -> Indices:
        """What to decode for these ascending ranks, which follow a wanted time of `after_s`."""
        keys = np.sort(self.ranks[self.keyframes])
        keys = keys[np.maximum(np.searchsorted(keys, ranks, side="right") - 1, 0)]
        is_new = self.times[keys] > np.append(after_s, self.times[ranks[:-1]])
        usable = is_new & (keys >= 0) & (keys <= ranks)
        return np.where(usable, keys, ranks) if sampling == Sampling.KEYFRAMES else ranks


def build_timeline(scan: Scan, start_s: float | None = None) -> Timeline:
    """`start_s` places a scan of part of a file within the whole."""
    packets, tick, interval = scan.packets, scan.tick_s, scan.frame_interval_s
    pts, dts = (np.frombuffer(column, np.int64) for column in (packets.pts, packets.dts))
    has_pts = scan.format_name not in DECODE_TIME_FORMATS and bool((pts != NO_TIME).mean() > 0.9)
    order_unknown = scan.reorders and not (has_pts and _is_reordered(pts))
    times = _seconds(pts if has_pts else dts, tick, interval)
    keyframes = np.flatnonzero(np.frombuffer(packets.keyframe, bool))
    if not len(keyframes):
        keyframes = np.zeros(1, np.intp)
    hidden = np.frombuffer(packets.hidden, bool)
    if scan.format_name in RESTARTING_FORMATS:
        jumps = _clock_jumps(times, _seconds(dts, tick, interval), interval)
    else:
        jumps = _clock_restarts(times, keyframes[~hidden[keyframes]], hidden, interval)
    times -= jumps

    # A capture can begin between keyframes, with pictures that nothing can decode.
    first = keyframes[0]
    shown = ~hidden & ((times >= times[first]) | np.isin(pts, scan.leading_times))
    shown[:first] = False
    ordinals = np.flatnonzero(shown)
    if not len(ordinals):
        raise UnreadableError("the file's edit list hides every frame; export it again")
    ordinals = ordinals[np.argsort(times[ordinals], kind="stable")]
    ranks = np.full(len(times), -1, np.intp)
    ranks[ordinals] = np.arange(len(ordinals))
    start_s = float(times[ordinals[0]]) if start_s is None else start_s
    times = times[ordinals] - start_s
    check_duration(times[-1])
    last_interval = np.median(np.diff(times[-LAST_PICTURES:])) if len(times) > 1 else interval
    duration_s = float(times[-1] + last_interval)
    restarts = bool(jumps.any())
    return Timeline(times, duration_s, start_s, ordinals, ranks, keyframes, order_unknown, restarts)


def spread(times: Seconds, duration_s: float, count: int) -> Indices:
    """The ranks of `count` distinct pictures, on screen at the middles of equal slices of time."""
    if len(times) <= count:
        return np.arange(len(times))
    steps = np.arange(count)
    ranks = on_screen(times, times[0] + middles(duration_s - times[0], count))
    if len(np.unique(ranks)) < count:
        ends = np.cumsum(_at_most_a_slice(np.diff(times, append=duration_s), count))
        ranks = on_screen(np.append(0, ends[:-1]), middles(ends[-1], count))
    # Pictures that share a time can still repeat, and their neighbours stand in.
    return np.minimum(np.maximum.accumulate(ranks - steps), len(times) - count) + steps


def middles(duration_s: float, count: int) -> Seconds:
    return (np.arange(count, dtype=np.float64) + 0.5) * duration_s / count


def times_every(seconds: float, duration_s: float) -> Seconds:
    """The middles of slices this long, or of the whole video if it is shorter."""
    if duration_s / seconds > MAX_FRAMES:
        enough = math.ceil(100 * duration_s / MAX_FRAMES) / 100
        raise TooLargeError(
            f"--every {seconds:g} takes {duration_s / seconds:,.0f} frames of this video and the "
            f"limit is {MAX_FRAMES:,}; use --every {enough:g} or more"
        )
    if duration_s <= seconds:
        return np.array([duration_s / 2])
    return np.arange(seconds / 2, duration_s, seconds, dtype=np.float64)


def on_screen(times: Seconds, wanted_s: Seconds) -> Indices:
    return np.maximum(np.searchsorted(times, wanted_s, side="right") - 1, 0)


def _at_most_a_slice(lengths: Seconds, count: int) -> Seconds:
    """Shortens the longest, until none is more than one of `count` equal slices of their sum."""
    longest = np.sort(lengths)[::-1]
    rests = np.cumsum(longest[::-1])[::-1]
    slice_s = float(np.min(rests[:count] / np.arange(count, 0, -1)))
    return np.minimum(lengths, slice_s) if slice_s > 0 else np.ones(len(lengths))


def _is_reordered(pts: NDArray[np.int64]) -> bool:
    return bool((np.diff(pts[pts != NO_TIME]) < 0).any())


def _seconds(ticks: NDArray[np.int64], tick: float, interval: float) -> Seconds:
    """A missing time is counted on from the nearest earlier one, at the frame rate."""
    places = np.arange(len(ticks))
    known = ticks != NO_TIME
    if not known.any():
        return places.astype(np.float64) * interval
    anchors = np.maximum.accumulate(np.where(known, places, known.argmax()))
    seconds: Seconds = ticks[anchors] * tick + (places - anchors) * interval
    return seconds


def _clock_restarts(
    times: Seconds, keyframes: Indices, hidden: NDArray[np.bool_], interval: float
) -> Seconds:
    """A keyframe is shown after all that is stored before it, unless the clock has gone back."""
    keys = keyframes[keyframes >= 2]
    # Two earlier pictures, since one may have a damaged time.
    went_back = times[keys] < np.minimum(times[keys - 1], times[keys - 2]) - interval / 2
    steps, begun = np.zeros(len(times)), 0
    for key in keys[went_back & ~hidden[keys - 1]].tolist():
        reached = times[max(begun, key - _LONGEST_REORDERING) : key].max()
        steps[key], begun = times[key] - reached - interval, key
    return np.cumsum(steps)


def _clock_jumps(times: Seconds, decode_times: Seconds, interval: float) -> Seconds:
    """How far the clock has jumped by each packet. A shorter gap is a pause in the recording."""
    steps = np.diff(decode_times, prepend=decode_times[0])
    jumped = (steps < 0) | (steps > max(CLOCK_JUMP_S, 2 * float(np.median(steps))))
    jumps = np.cumsum(np.where(jumped, steps - interval, 0))
    # With reordering, a picture from after a jump can be stored before it.
    later = np.minimum(np.arange(len(jumps)) + _LONGEST_REORDERING, len(jumps) - 1)
    return np.where(times - decode_times > CLOCK_JUMP_S / 2, jumps[later], jumps)
