"""Merging small files and dropping rows that are no longer current.

No file is deleted until this very process has written its live rows elsewhere. So a kill, a
running job or a second compaction can leave a row in two files, but never in none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from facesift.results import schema
from facesift.results.checksums import has_checksum
from facesift.results.parts import part_names, read_parts, time_in_name, write_part
from facesift.results.reader import RULE_COLUMNS, latest_rows, only_results
from facesift.storage.store import Store

_VIDEOS_PER_FILE, _FACES_PER_FILE = 50_000, 200_000


@dataclass
class Compacted:
    """What happened to one table."""

    files_before: int
    files_after: int = 0
    rows_kept: int = 0
    rows_dropped: int = 0


def compact(store: Store) -> dict[str, Compacted]:
    """By table."""
    # The videos come last, since their rows show which faces and embeddings are superseded. One
    # with no row at all is kept, since its row may be about to be committed.
    sizes = {
        schema.FACES_FOLDER: _FACES_PER_FILE,
        schema.EMBEDDINGS_FOLDER: _VIDEOS_PER_FILE,
        schema.VIDEOS_FOLDER: _VIDEOS_PER_FILE,
    }
    names = {table: part_names(store, table) for table in reversed(sizes)}
    superseded = _superseded(store, names[schema.VIDEOS_FOLDER])
    # The new files sort last, so a reader that lists meanwhile meets either the old or the new.
    newest = (time_in_name(each[-1]) for each in names.values() if each)
    stamp = max([datetime.now(UTC), *filter(None, newest)]) + timedelta(seconds=1)
    return {
        table: _rewrite(store, table, names[table], size, superseded, stamp)
        for table, size in sizes.items()
    }


def _superseded(store: Store, names: Sequence[str]) -> frozenset[str]:
    columns = pa.schema(map(schema.VIDEOS.field, RULE_COLUMNS))
    parts = read_parts(store, schema.VIDEOS_FOLDER, names, columns)
    rows = pa.concat_tables([columns.empty_table(), *(p for _, p in parts if p is not None)])
    is_current = pc.is_in(rows["result_id"], latest_rows(rows)["result_id"].combine_chunks())
    return frozenset(rows["result_id"].filter(pc.invert(is_current)).to_pylist())


def _rewrite(
    store: Store,
    table: str,
    names: Sequence[str],
    rows_per_file: int,
    superseded: frozenset[str],
    stamp: datetime,
) -> Compacted:
    done = Compacted(len(names))
    unwanted = set(superseded)
    kept: list[pa.Table] = []
    sources: list[str] = []
    count = 0
    for place, (name, part) in enumerate(read_parts(store, table, names, schema.TABLES[table]), 1):
        held = set() if part is None else set(part["result_id"].unique().to_pylist())
        is_tidy = has_checksum(name) and held.isdisjoint(unwanted)
        if part is not None and len(part) >= rows_per_file and is_tidy:
            # Left alone, and so not relied on: another compaction may be about to delete it.
            done.files_after += 1
            done.rows_kept += len(part)
        elif part is not None:
            live = held - unwanted
            unwanted |= live  # a result is never split between files, so any more are copies
            kept.append(only_results(part, live))
            sources.append(f"{table}/{name}")
            count += len(kept[-1])
            done.rows_dropped += len(part) - len(kept[-1])
        if sources and (count >= rows_per_file or place == len(names)):
            # Even with no row: SQL engines refuse a table that has no file.
            write_part(store, table, stamp, pa.concat_tables(kept).combine_chunks())
            store.delete(sources)
            done.files_after += 1
            done.rows_kept += count
            kept, sources, count = [], [], 0
    return done
