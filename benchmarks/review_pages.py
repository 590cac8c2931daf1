"""How long the review pages' queue and search take to answer, on a thousand rows and on many.

The rows are made up. A tenth are unscored, a twentieth are copies, and the top 50 are labelled.
Times are for one answer over HTTP. From the repository's root:
python -m benchmarks.review_pages [ROWS]
"""

import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa

from facesift.core.footage import RECORD
from facesift.results import schema
from facesift.results.labels import Entry, LabelLog
from facesift.results.parts import read_table, write_part
from facesift.results.rewriting import Rewriter
from facesift.storage.store import open_store
from tests.support.bundles import write_bundle
from tests.support.outputs import write_scores
from tests.support.reviewers import Reviewer
from tests.support.server import Served

ROWS_PER_FILE = 50_000  # as `compact` leaves them
REPEATS = 5


def hashes(rng, count):
    """Of one track each."""
    records = np.zeros((count, 17), RECORD)
    records["bits"] = rng.integers(2**64, size=(count, 17, 4), dtype=np.uint64)
    records["is_key"][:, 0] = True
    return pa.array([each.tobytes() for each in records])


def hexes(rng, count, size):
    text = rng.bytes(count * size).hex()
    return [text[at : at + 2 * size] for at in range(0, len(text), 2 * size)]


def write_results(dest, count):
    """Returns the uri of a scored video, and of an unscored one."""
    store, rng = open_store(write_scores(dest, {"/first.mp4": 0.5})), np.random.default_rng(0)
    (like,) = read_table(store, schema.VIDEOS_FOLDER, schema.VIDEOS)
    for _ in range(max(1, count // ROWS_PER_FILE)):
        size = min(count, ROWS_PER_FILE)
        scores, unscored = 0.9 * rng.beta(1.2, 6, size), rng.random(size) < 0.1
        # A folder that holds only low scores is the worst case for a search in order of rank.
        folders = np.where(scores < 0.05, "verified", "uploads")
        places = zip(folders, rng.integers(1, 13, size), hexes(rng, size, 16), strict=True)
        uris = [f"/mnt/{top}/2026/{month:02}/{name}/original.mp4" for top, month, name in places]
        contents = np.where(rng.random(size) < 0.05, rng.integers(0, size, size), range(size))
        own = {
            "result_id": hexes(rng, size, 16),
            "uri": uris,
            "version": [f"1000000-{each}" for each in hexes(rng, size, 10)],
            "sha256": pa.array(hexes(rng, size, 32)).take(contents),
            "status": np.where(unscored, "no_face", "scored"),
            "score": pa.array(scores, mask=unscored),
            "footage": hashes(rng, size),
            "peak_score": pa.array(scores + (0.9 - scores) * rng.beta(1, 30, size), mask=unscored),
        }
        same = like.take(np.zeros(size, int))
        rows = pa.table(
            {name: own.get(name, same[name]) for name in same.column_names}, like.schema
        )
        write_part(store, schema.VIDEOS_FOLDER, datetime.now(UTC), rows)
    return uris[unscored.argmin()], uris[unscored.argmax()]


def questions(scored, unscored):
    searches = {
        "one video, by a part of its name": scored.split("/")[-2][4:14],
        "one video, by its whole path": scored,
        "one unscored video": unscored.split("/")[-2],
        "a word in every name": "original",
        "a month": "2026/03/",
        "a folder of low scores": "verified",
        "two common words": "verified 2026/03/",
        "a word in no name": "holiday",
        "two letters, in no name": "zq",
        "one letter, in every name": "a",
    }
    return {
        "queue": {},
        "queue, by mean": {"by": "score"},
        "queue, from a low score": {"highest": 0.1},
        "queue, unscored": {"show": "unscored"},
        "queue, labelled fake": {"show": "fake"},
        **{f"search: {name}": {"show": "all", "search": text} for name, text in searches.items()},
        "search: a common word, unscored": {"show": "unscored", "search": "original"},
    }


def label(store, videos):
    """Not through the server, which takes no label for a file that it cannot show."""
    said = {"reviewer": "bench", "action": "label", "label": "fake", "drawn": "rank"}
    for video in videos:
        about = {"uri": video["uri"], "version": video["version"], "sha256": None}
        entry = Entry(entry_id=video["id"], committed_at=datetime.now(UTC), **said, **about)
        LabelLog(store).save(entry, Rewriter(store))
    time.sleep(4)  # for the server to read them


def measure(folder, count):
    names = write_results(folder / "out", count)
    started = time.perf_counter()
    with Served(folder, write_bundle(folder / "model"), "--workers", 1) as server:
        print(
            f"{count:,} rows: serves after {time.perf_counter() - started:.1f} s, in "
            f"{server.process.memory_info().rss / 1e6:.0f} MB"
        )
        reviewer, times = Reviewer(server, "bench"), {}
        started, first = time.perf_counter(), reviewer.queue()
        print(f"  the first queue, which reads the hashes: {time.perf_counter() - started:.1f} s")
        label(open_store(server.output), first)
        for name, query in questions(*names).items():
            found, before = len(reviewer.queue(**query)), time.perf_counter()
            for _ in range(REPEATS):
                reviewer.queue(**query)
            times[name] = 1000 * (time.perf_counter() - before) / REPEATS, found
        print(f"  then {server.process.memory_info().rss / 1e6:.0f} MB")
    return times


if __name__ == "__main__":
    measured = []
    for count in (1000, int(sys.argv[1]) if sys.argv[1:] else 1_000_000):
        with tempfile.TemporaryDirectory() as name:
            measured.append(measure(Path(name), count))
    for name, (few_ms, few) in measured[0].items():
        many_ms, many = measured[1][name]
        print(
            f"{name:42} {few_ms:5.1f} ms ({few:2} rows) {many_ms:6.1f} ms ({many:2} rows) "
            f"{many_ms / few_ms:5.1f} times"
        )
