"""Merging small files and dropping rows that are no longer current.

No file is deleted until this very process has written its live rows elsewhere. So a kill, a
running job or a second compaction can leave a row in two files, but never in none.
"""

from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from facesift.results import schema
from facesift.results.catalog import Catalog
from facesift.results.checksums import has_checksum
from facesift.results.list_columns import joined
from facesift.results.parts import part_names, read_parts
from facesift.results.queries import only_results
from facesift.results.rewriting import Rewriter, until_done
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
    superseded = _superseded(store)
    done = {
        table: until_done(partial(_rewrite, store, table, size, superseded))
        for table, size in sizes.items()
    }
    for table in (schema.LIST_COLUMNS_FOLDER, schema.LABELS_FOLDER):
        if part_names(store, table):
            done[table] = until_done(partial(_merge, store, table))
    index = part_names(store, schema.INDEX_FOLDER)  # of the small files, which have gone
    store.delete([f"{schema.INDEX_FOLDER}/{name}" for name in index])
    return done


def _superseded(store: Store) -> frozenset[str]:
    # A killed compaction leaves a current row in two files, and only one of them counts as current.
    old = "SELECT result_id FROM stored WHERE NOT is_current EXCEPT SELECT result_id FROM videos"
    return frozenset(Catalog(store, []).query(old)["result_id"].to_pylist())


def _rewrite(store: Store, table: str, rows_per_file: int, superseded: frozenset[str]) -> Compacted:
    rewriter, names = Rewriter(store), part_names(store, table)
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
            rewriter.write(table, pa.concat_tables(kept).combine_chunks())
            store.delete(sources)
            done.files_after += 1
            done.rows_kept += count
            kept, sources, count = [], [], 0
    return done


def _merge(store: Store, table: str) -> Compacted:
    """No row is dropped: an earlier one is history, or may hold a column that later ones lack."""
    rewriter, names = Rewriter(store), part_names(store, table)
    done, count = Compacted(len(names)), 0
    held: dict[str, pa.Table] = {}
    for place, (name, part) in enumerate(read_parts(store, table, names, None), 1):
        if part is not None:
            held[f"{table}/{name}"] = part
            count += len(part)
        if held and (count >= _VIDEOS_PER_FILE or place == len(names)):
            if len(held) > 1:
                rewriter.write(table, joined(held.values()).combine_chunks())
                store.delete(list(held))
            done.files_after += 1
            done.rows_kept += count
            held, count = {}, 0
    return done
