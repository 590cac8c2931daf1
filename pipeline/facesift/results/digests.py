"""Two short columns of each `videos` file, which spare a query reading every name and hash."""

import hashlib
import secrets

import numpy as np
import pyarrow as pa

from facesift.results.copies import contents
from facesift.results.current import Numbers

_BYTES = 16
DIGESTS = pa.schema(dict.fromkeys(("uri_digest", "content_digest"), pa.binary(_BYTES)))
# Unknown to whoever names the videos, who could otherwise make two of them collide.
_MULTIPLIER = secrets.randbits(63) | 1


def digests_of(rows: pa.Table) -> dict[str, pa.Array]:
    def digested(column: pa.ChunkedArray) -> pa.Array:
        texts = column.cast(pa.binary()).to_pylist()
        digests = [hashlib.blake2s(text, digest_size=_BYTES).digest() for text in texts]
        return pa.array(digests, pa.binary(_BYTES))

    return dict(zip(DIGESTS.names, map(digested, (rows["uri"], contents(rows))), strict=True))


def as_numbers(digests: pa.ChunkedArray) -> Numbers:
    """As good as `hashes`, and far quicker."""
    column = digests.combine_chunks()
    data = column.buffers()[1] or b""
    halves = np.frombuffer(data, np.int64, 2 * len(column), _BYTES * column.offset)
    return halves[::2] * _MULTIPLIER + halves[1::2]
