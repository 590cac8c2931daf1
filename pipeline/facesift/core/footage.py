"""The `footage` column: a few perceptual hashes of a video's faces, to find other edits of it.

A hash is of one moment's pose and light. It does not recognise a person.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# A key is the bit-by-bit majority of all of a track's hashes. A search compares the keys first.
RECORD = np.dtype([("bits", "<u8", 4), ("time_s", "<f4"), ("is_key", "?")])
MOST_RECORDS = 27  # 999 bytes
Records = NDArray[np.void]
Bits = NDArray[np.uint64]

_MOMENTS = 16
# A mirror changes the sign of the odd frequencies across, which are every other bit.
MIRROR = np.uint64(0xAAAA_AAAA_AAAA_AAAA)


def packed(hashes: Sequence[tuple[float, int, Bits]]) -> bytes | None:
    """From the time, track and hash of each of a video's faces, in order of time."""
    if not hashes:
        return None
    times_s, tracks, bits = map(np.array, zip(*hashes, strict=True))
    seen_most = [track for track, _ in Counter(tracks.tolist()).most_common()]
    records = []
    for own in (tracks == track for track in seen_most[: MOST_RECORDS - _MOMENTS]):
        majority = np.unpackbits(bits[own].view(np.uint8), axis=1).mean(axis=0) > 0.5
        records.append((np.packbits(majority).view("<u8"), np.median(times_s[own]), True))
    # By track, or with two people in every frame all the moments could be of one.
    order = np.argsort(tracks, kind="stable")
    moments = np.unique(order[((np.arange(_MOMENTS) + 0.5) * len(order) / _MOMENTS).astype(int)])
    records += [(bits[at], times_s[at], False) for at in moments if len(bits) > 1]
    return np.array(records, RECORD).tobytes()
