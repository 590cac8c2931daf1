"""What a job needs of many small `videos` files, in a few large ones.

It only saves reading. Its rows count only while the file that they came from is there with the
same bytes, so it cannot outlive a row, or hide damage to one.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from facesift.core.errors import FacesiftError
from facesift.results import schema
from facesift.results.checksums import checksum
from facesift.results.copies import COPY_COLUMNS
from facesift.results.parts import read_named, write_part
from facesift.results.rewriting import Rewriter
from facesift.results.verdict import JUDGED_BY
from facesift.storage.store import Store

COLUMNS = schema.of_videos(
    *schema.RULE_COLUMNS,
    *COPY_COLUMNS,
    "cause",
    "partial",
    *JUDGED_BY,
    "timeout_s",
    "duration_s",
)
_STORED = COLUMNS.append(pa.field("source", schema.FEW_TEXTS))
_LAYOUT = checksum(" ".join(COLUMNS.names).encode())  # an index of other columns is passed over
_SMALL_FILE_ROWS = 1000
_FEWEST_FILES, _MOST_FILES = 100, 250


def read_indexed(store: Store, seen: set[str], after: str = "") -> Iterator[pa.Table]:
    """Like `read_table` of `videos`. The small files that had to be read are indexed."""
    rewriter = Rewriter(store)
    sources = {
        name: f"{name} {fingerprint} {_LAYOUT}"
        for name, fingerprint in store.fingerprints(schema.VIDEOS_FOLDER, after).items()
    }
    awaited = {source: name for name, source in sources.items()}
    for _, part in read_named(store, schema.INDEX_FOLDER, _STORED, after=after):
        column = part["source"].combine_chunks()
        names = [awaited.pop(source, "") for source in column.dictionary.to_pylist()]
        seen.update(filter(None, names))
        counts = np.array([bool(name) for name in names], bool)[column.indices.to_numpy()]
        yield (part if counts.all() else part.filter(counts)).drop_columns("source")
    small: dict[str, pa.Table] = {}
    for name, part in read_named(store, schema.VIDEOS_FOLDER, COLUMNS, seen, after):
        yield part
        if name in sources and 0 < len(part) < _SMALL_FILE_ROWS:
            small[sources[name]] = part
        if len(small) == _MOST_FILES:
            _write(store, rewriter, small)
            small = {}
    if len(small) >= _FEWEST_FILES:
        _write(store, rewriter, small)


def _write(store: Store, rewriter: Rewriter, parts: dict[str, pa.Table]) -> None:
    """With no draft, since a job may lack the right to delete one."""
    if rewriter.is_overtaken:
        return
    sources = pa.array(parts).take(np.repeat(range(len(parts)), list(map(len, parts.values()))))
    rows = pa.concat_tables(parts.values()).combine_chunks().append_column("source", sources)
    name = write_part(store, schema.INDEX_FOLDER, datetime.now(UTC), rows)
    if rewriter.is_overtaken:
        with suppress(FacesiftError):
            store.delete([f"{schema.INDEX_FOLDER}/{name}"])
