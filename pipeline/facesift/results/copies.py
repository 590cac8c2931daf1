"""Videos with the same bytes, which a ranking shows once."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.core.records import Floats, Indices
from facesift.results.current import Numbers

COPY_COLUMNS = ["uri", "version", "sha256"]
# Where an object was too large to hash, its size and ETag still tell its copies.
_OF_A_LARGE_OBJECT = re.compile(r"^[0-9]{8,}-[0-9a-f]{32}")


def content_of(uri: str, version: str, sha256: str | None) -> str:
    """What copies share, and nothing else does."""
    return sha256 or (version if _OF_A_LARGE_OBJECT.match(version) else uri)


def contents(rows: pa.Table) -> pa.ChunkedArray:
    """`content_of` each row."""
    if not rows["sha256"].null_count:
        return rows["sha256"]
    is_large = pc.match_substring_regex(rows["version"], _OF_A_LARGE_OBJECT.pattern)
    return pc.coalesce(rows["sha256"], pc.if_else(is_large, rows["version"], rows["uri"]))


class Copies:
    """Which rows are copies, from a number for each one's content. It is quick if few are."""

    def __init__(self, numbers: Numbers) -> None:
        in_order = np.sort(numbers)
        self._numbers, self._repeats = numbers, in_order[1:][in_order[1:] == in_order[:-1]]

    @classmethod
    def of(cls, rows: pa.Table) -> "Copies":
        """`rows` are of one run, and have `COPY_COLUMNS`."""
        return cls(contents(rows).combine_chunks().dictionary_encode().indices.to_numpy())

    def counts(self, places: Indices | slice = slice(None)) -> Indices:
        """How many rows have each one's bytes, itself included."""
        own = self._numbers[places]
        others: Indices = self._repeats.searchsorted(own, "right") - self._repeats.searchsorted(own)
        return others + 1

    def shown(self, values: Floats, among: NDArray[np.bool_] | None = None) -> NDArray[np.bool_]:
        """Of each set of copies, only the one with the highest value, or of equals the first.

        A row whose value is NaN has no rank, and is always shown.
        """
        shown = np.ones(len(values), bool) if among is None else among.copy()
        has_copy = pc.is_in(self._numbers, pa.array(self._repeats)).to_numpy(zero_copy_only=False)
        rivals = np.flatnonzero(shown & has_copy & ~np.isnan(values))
        rivals = rivals[np.argsort(-values[rivals], kind="stable")]
        shown[rivals] = False
        shown[rivals[np.unique(self._numbers[rivals], return_index=True)[1]]] = True
        return shown
