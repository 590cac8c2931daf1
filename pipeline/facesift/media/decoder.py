"""Decoding the wanted pictures, and as few others as the codec allows."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import av
from av.video.codeccontext import VideoCodecContext

from facesift.core.records import Indices
from facesift.media.feed import Feed, HeldFeed
from facesift.media.timeline import Timeline

# How many packets before the nearest keyframe to start, attempt by attempt. Keyframe flags can
# mislead: after an intra-refresh "keyframe", the decoder shows nothing until the sweep ends.
_LEADS = (0, 1, 300)
# A picture that has not appeared this many packets after its own never will.
_LONGEST_DELAY = 64
_PROGRESSIVE_FIELD_ORDERS = (0, 1)  # unknown, progressive


@dataclass(frozen=True)
class Picture:
    rank: int
    frame: av.VideoFrame
    pixel_aspect: float  # as the codec states it
    # Only an interlaced picture has neighbours, for the deinterlacer.
    before: av.VideoFrame | None = None
    after: av.VideoFrame | None = None


class Decoder:
    def __init__(self, feed: Feed | HeldFeed, timeline: Timeline) -> None:
        self._feed, self._timeline = feed, timeline
        self._may_skip = not timeline.order_unknown and _can_skip_unreferenced(feed.codec)
        self._needed: set[int] = set()
        self._ready: deque[Picture] = deque()
        self._overtaken: dict[int, Picture] = {}  # wanted pictures that a burst ran past, by rank
        self._latest: Picture | None = None
        self._is_in_burst = False
        self._start: int | None = None  # the keyframe that this run of decoding began at
        self._first_rank: int | None = None  # of the first picture that this run gave
        self._drained = False
        self._broken: list[int] = []  # ordinals that did not decode in this run
        self._run_failed = self._last_resort = False
        self.failed = False  # whether something on the way to a wanted picture did not decode

    def pictures(self, ranks: Indices) -> Iterator[Picture]:
        """The pictures of these ascending ranks. The next one stands in for any that is lost."""
        self._needed = set(self._timeline.ordinals[ranks].tolist())
        self._start, self._overtaken = None, {}
        reached = -1
        for rank in ranks.tolist():
            self._is_in_burst = False
            picture = rank > reached and (self._overtaken.pop(rank, None) or self._find(rank))
            if picture and picture.rank > reached:
                reached = picture.rank
                yield picture

    def run_from(self, picture: Picture) -> Iterator[Picture]:
        """Pictures with none missing between them, from the one that `pictures` has just given.

        The next few may have been skipped already. The run then begins after those.
        """
        if picture is not self._latest:
            return
        self._is_in_burst, ordinals = True, self._timeline.ordinals
        fed = self._timeline.ranks[self._start : self._feed.ordinal]
        unskipped_from = fed.max() if self._may_skip else picture.rank
        run = [picture]
        while picture.rank + 1 < len(ordinals) and (after := self._advance_to(picture.rank + 1)):
            # It may stand in for wanted pictures that did not decode.
            for rank in range(picture.rank + 1, after.rank + 1):
                if ordinals[rank] in self._needed:
                    self._overtaken[rank] = after
            if after.rank > picture.rank + 1:
                if picture.rank >= unskipped_from:
                    return  # one did not decode
                run.clear()
            run.append(picture := after)
            if picture.rank >= unskipped_from:
                yield from run
                run.clear()

    def time_of(self, picture: Picture) -> float:
        return float(self._timeline.times[picture.rank])

    def picture(self, rank: int) -> Picture | None:
        """For a caller that cannot say what it will want next, so that nothing may be skipped."""
        self._may_skip = False
        return self._find(rank)

    def decodable_ranks(self) -> list[int]:
        """The last resort for a badly damaged file: try every packet, and accept smears."""
        self._may_skip, self._last_resort, self.failed = False, True, True
        self._restart(int(self._timeline.keyframes[0]))
        ranks = set()
        while picture := self._next(len(self._timeline.ranks)):
            ranks.add(picture.rank)
        return sorted(ranks)

    def _find(self, rank: int) -> Picture | None:
        picture = None
        for lead in _LEADS:
            keyframe = self._timeline.keyframe_for(rank, lead)
            if self._start is None or not self._start <= keyframe <= self._feed.ordinal:
                self._restart(keyframe)
            elif lead:
                continue  # the attempt before began no later than this
            picture = self._advance_to(rank)
            if self._first_rank is not None and self._first_rank <= rank:
                break  # decoding began early enough, so if the picture is missing, it is lost
        self.failed |= self._run_failed
        return picture

    def _restart(self, keyframe: int) -> None:
        self._feed.move_to(keyframe)
        self._ready.clear()
        self._broken.clear()
        self._start, self._first_rank = keyframe, None
        self._drained = self._run_failed = False

    def _advance_to(self, rank: int) -> Picture | None:
        limit = int(self._timeline.ordinals[rank]) + _LONGEST_DELAY
        before = None
        while picture := self._next(limit):
            if picture.rank >= rank:
                break
            before = picture.frame if picture.frame.interlaced_frame else None
        if picture and picture.frame.interlaced_frame:
            if after := self._next(limit):
                self._ready.appendleft(after)
            self._ready.appendleft(picture)  # the next wanted picture may need it as a neighbour
            picture = replace(picture, before=before, after=after.frame if after else None)
        self._latest = picture
        return picture

    def _next(self, limit: int) -> Picture | None:
        while not self._ready and not self._drained and self._feed.ordinal <= limit:
            self._decode_packet()
        return self._ready.popleft() if self._ready else None

    def _decode_packet(self) -> None:
        ordinal, codec = self._feed.ordinal, self._feed.codec
        packet = self._feed.take() if ordinal < len(self._timeline.ranks) else None
        self._drained = packet is None
        if packet is not None:
            # The decoder hands the pts on to the picture, which then names its own packet
            # even where the file's timestamps repeat or restart.
            packet.pts = ordinal
            if packet.is_corrupt:
                self._note_failure(ordinal)
        if self._may_skip:
            is_needed = self._is_in_burst or ordinal in self._needed
            codec.skip_frame = "DEFAULT" if is_needed else "NONREF"
        try:
            frames = codec.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            self._note_failure(ordinal)
            return
        for place, frame in enumerate(frames):
            self._may_skip &= not frame.interlaced_frame
            rank = self._rank_of(frame, ordinal + place - codec.reorder_depth)
            own = ordinal if frame.pts is None else frame.pts
            if frame.is_corrupt:
                self._note_failure(own)
            if rank >= 0 and (self._last_resort or not self._is_smeared(own)):
                self._ready.append(Picture(rank, frame, float(codec.sample_aspect_ratio or 1)))
                self._first_rank = rank if self._first_rank is None else self._first_rank

    def _note_failure(self, ordinal: int) -> None:
        if not self._precedes_start(ordinal):
            self._run_failed = True
            self._broken.append(ordinal)

    def _is_smeared(self, ordinal: int) -> bool:
        """Damage spreads until the next keyframe, and a detector could take it for forgery."""
        if self._precedes_start(ordinal):
            return True
        keyframe = self._timeline.keyframe_by(ordinal)
        self._broken = [broken for broken in self._broken if broken >= keyframe]
        return any(broken <= ordinal for broken in self._broken)

    def _rank_of(self, frame: av.VideoFrame, turn: int) -> int:
        """Without timestamps, pictures take the packets' times in the order that they come out."""
        ranks = self._timeline.ranks
        ordinal = turn if self._timeline.order_unknown or frame.pts is None else frame.pts
        return int(ranks[min(max(ordinal, 0), len(ranks) - 1)])

    def _precedes_start(self, ordinal: int) -> bool:
        """Whether this picture leans on the GOP before the one that decoding began at."""
        ranks = self._timeline.ranks
        # Of the pictures shown before the first keyframe, only those that decode have a rank.
        is_first = self._start == self._timeline.keyframes[0]
        earliest = 0 if is_first else max(0, ranks[self._start or 0])
        return ordinal < len(ranks) and bool(ranks[ordinal] < earliest)


def _can_skip_unreferenced(codec: VideoCodecContext) -> bool:
    if codec.field_order not in _PROGRESSIVE_FIELD_ORDERS:
        return False
    if codec.name == "hevc":
        # With temporal layers, a "non-reference" picture may serve a higher layer.
        header = codec.extradata or b""
        return len(header) > 21 and header[0] == 1 and (header[21] >> 3) & 7 == 1
    return codec.name in ("h264", "mpeg2video", "mpeg1video")
