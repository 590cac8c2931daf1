"""What is done, read through the index or not, is what the files say."""

import os
import random
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from facesift import read_results
from facesift.core.errors import DamagedFileError
from facesift.core.records import Result, Status, Video
from facesift.core.settings import Settings
from facesift.results import done, index, schema
from facesift.results.compaction import compact
from facesift.results.parts import part_names, write_part
from facesift.results.repair import repair
from facesift.storage.store import open_store
from tests.support.outputs import CARD, facesift, new_ledger


@pytest.fixture(autouse=True)
def _small_steps(monkeypatch):
    monkeypatch.setattr(index, "_FEWEST_FILES", 2)
    monkeypatch.setattr(done, "_COMMITS_PER_INDEXING", 3)
    monkeypatch.setattr(done, "_MOST_RECENT_ROWS", 4)


def commit(ledger, scores):
    for uri, score in scores.items():
        ledger.add(Video(uri, "1"), {CARD.sha256: Result(status=Status.SCORED, score=score)})
    ledger.commit()


def known(ledger, count=12):
    rows = {f"/{n}": ledger.earlier(Video(f"/{n}", "1")) for n in range(count)}
    return {uri: row.score for uri, row in rows.items() if row}


def fill(store):
    ledger = new_ledger(store)
    for number in range(3):
        commit(ledger, {f"/{number}": 0.5})
    return store


def test_running_and_new_jobs_know_the_latest_rows(tmp_path):
    rng, store, expected = random.Random(0), open_store(tmp_path), {}
    ledgers = [new_ledger(store), new_ledger(store)]
    for step in range(24):
        scores = {f"/{rng.randrange(12)}": rng.random() for _ in range(3)}
        commit(ledger := rng.choice(ledgers), scores)
        expected |= scores
        if step == 12:
            compact(store)
            assert not part_names(store, schema.INDEX_FOLDER)
        assert known(ledger) == known(new_ledger(store)) == expected


def test_of_two_rows_of_one_moment_every_reader_takes_the_greater_id(tmp_path):
    store, stamp = fill(open_store(tmp_path)), datetime(2200, 1, 1, tzinfo=UTC)
    row = read_results(tmp_path).to_pylist()[0] | {"committed_at": stamp}
    assert row["settings_id"] == Settings().id
    for result_id, score in (("b", 0.7), ("c", 0.8), ("a", 0.9)):
        rows = pa.Table.from_pylist([row | {"result_id": result_id, "score": score}], schema.VIDEOS)
        write_part(store, schema.VIDEOS_FOLDER, stamp, rows)
    assert known(new_ledger(store))["/0"] == read_results(tmp_path)["score"][0].as_py() == 0.8
    assert "0.800  /0" in facesift("results", tmp_path, "--top", 1)


def test_a_rerun_reads_no_file_that_a_job_has_indexed(bucket, proxy):
    store = fill(open_store(f"s3://{bucket}"))
    proxy.answered.clear()
    assert len(known(new_ledger(store))) == 3
    read = [path.split("/")[2] for _, path, _ in proxy.answered if path.endswith(".parquet")]
    assert read == [schema.INDEX_FOLDER]


@pytest.mark.parametrize("on_s3", [False, True])
@pytest.mark.parametrize(("table", "left"), [(schema.VIDEOS_FOLDER, 2), (schema.INDEX_FOLDER, 3)])
def test_damage_is_reported_though_the_file_is_indexed(table, left, on_s3, tmp_path, request):
    store = fill(open_store(f"s3://{request.getfixturevalue('bucket')}" if on_s3 else tmp_path))
    name = f"{table}/{part_names(store, table)[0]}"
    data = bytearray(store.read(name))
    data[100] ^= 1
    if on_s3:
        store.write(name, bytes(data))
    else:  # as a disk does it, with no trace in the file's times
        times = (tmp_path / name).stat()
        (tmp_path / name).write_bytes(data)
        os.utime(tmp_path / name, ns=(times.st_atime_ns, times.st_mtime_ns))
    with pytest.raises(DamagedFileError, match=name):
        new_ledger(store)
    assert repair(store).set_aside == [name]
    assert len(known(new_ledger(store))) == left
