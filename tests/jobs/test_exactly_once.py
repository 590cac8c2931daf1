"""Writers that share an output, and compaction that is killed or raced."""

import os
import re
from itertools import count
from pathlib import Path

import duckdb
import pytest

from facesift import read_faces, read_results
from facesift.core.errors import UnavailableError
from facesift.core.records import Result, ScoredFace, Status, Video
from facesift.results import compaction, schema
from facesift.results.parts import part_names
from facesift.storage.store import LocalStore, open_store, version_of
from tests.support.commands import run
from tests.support.outputs import CARD, Interrupted, current_rows, new_ledger
from tests.support.services import every_row

MANUAL = Path(__file__).parents[2] / "docs/reference/results.md"


def commit(ledger, uri, score, version="1"):
    faces = [ScoredFace(time_s, 0, [1, 2, 3, 4], score) for time_s in (0.0, 1.0)]
    result = Result(status=Status.SCORED, score=score, faces=faces)
    ledger.add(Video(uri, version), {CARD.sha256: result})
    return ledger.commit()


def fill(dest):
    ledger = new_ledger(open_store(dest))
    for number in range(8):
        commit(ledger, f"/{number % 5}", number / 10)
    return contents(dest)


def contents(dest):
    faces = read_faces(dest).sort_by([("result_id", "ascending"), ("time_s", "ascending")])
    return read_results(dest).to_pylist(), faces.to_pylist()


@pytest.fixture(autouse=True)
def _small_files(monkeypatch):
    monkeypatch.setattr(compaction, "_VIDEOS_PER_FILE", 3)
    monkeypatch.setattr(compaction, "_FACES_PER_FILE", 6)


def test_compaction_on_s3_keeps_exactly_the_current_rows(bucket):
    dest = f"s3://{bucket}/out/"
    before = fill(dest)
    finished = run("compact", dest)
    assert "videos: 8 files into 1; 5 rows kept, 3 dropped" in finished.stdout
    assert "faces: 8 files into 1; 10 rows kept, 6 dropped" in finished.stdout
    assert contents(dest) == before
    assert len(every_row(dest)) == 5
    assert not new_ledger(open_store(dest)).models_left(Video("/4", "1"))


def test_compaction_can_be_killed_at_every_step(tmp_path):
    def kill():
        raise KeyboardInterrupt

    views = re.search(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    for step in count():
        dest = tmp_path / str(step)
        before = fill(dest)
        try:
            compaction.compact(Interrupted(dest, step, kill))
            break
        except KeyboardInterrupt:
            assert contents(dest) == before
        with duckdb.connect() as database:
            database.execute(views.replace("'results/", f"'{dest}/"))
            assert [len(database.table(name)) for name in ("videos", "faces")] == [5, 10]
        done = compaction.compact(open_store(dest))
        assert (done["videos"].rows_kept, done["faces"].rows_kept) == (5, 10)
        assert contents(dest) == before
    assert step == 24


@pytest.mark.parametrize("step", range(0, 24, 3))
def test_two_compactions_at_once_lose_nothing(step, tmp_path):
    before = fill(tmp_path)
    compaction.compact(
        Interrupted(tmp_path, step, lambda: compaction.compact(open_store(tmp_path)))
    )
    assert contents(tmp_path) == before


def test_a_compaction_between_a_commits_two_files_keeps_its_faces(tmp_path):
    fill(tmp_path)
    # Three markers and a card come first, and then the faces.
    store = Interrupted(tmp_path, 5, lambda: compaction.compact(open_store(tmp_path)))
    commit(new_ledger(store), "/new", 0.99)
    assert len(part_names(store, schema.VIDEOS_FOLDER)) == 3
    assert read_faces(tmp_path)["score"].to_pylist().count(0.99) == 2


def test_a_reader_is_not_misled_by_a_compaction_after_its_listing(tmp_path):
    fill(tmp_path)

    class Overtaken(LocalStore):
        def names(self, folder, after=""):
            names = super().names(folder, after)
            if len(names) > 8:
                compaction.compact(open_store(tmp_path))
            return names

    assert len(current_rows(Overtaken(tmp_path))) == 5


def test_a_slow_job_does_not_bury_a_later_upload_or_a_success(tmp_path):
    video, store = tmp_path / "a.mp4", open_store(tmp_path / "out")
    slow, quick = new_ledger(store), new_ledger(store)
    video.write_text("first")
    old = version_of(video)
    video.write_text("the second upload")
    new = Video(os.fspath(video), version_of(video))
    commit(quick, new.uri, 0.2, new.version)
    assert commit(slow, new.uri, 0.1, old) == ([], [new])
    assert not slow.models_left(new)
    slow.add_failure(new, UnavailableError("forbidden to this job alone"))
    slow.commit()
    assert read_results(tmp_path / "out")["score"].to_pylist() == [0.2]
