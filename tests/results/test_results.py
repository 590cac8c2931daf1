import csv
import io
import re
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from facesift import FacesiftError, read_faces, read_results
from facesift.core.records import Cause, Result, ScoredFace, Status, Video
from facesift.core.settings import Settings
from facesift.inference.bundle import Card
from facesift.results import export, schema
from facesift.results.done import DoneVideos
from facesift.results.writer import ResultWriter, prepare_output
from facesift.storage.store import open_store

MANUAL = Path(__file__).parents[2] / "docs/reference/results.md"


def commit(dest, uri, score=0.5, *, model="m", frames=32, cause=None, after=None):
    prepare_output(open_store(dest))
    card = Card(name=model, sha256=f"hash of {model}", crop={}, trained_on=["x"], terms="")
    faces = [ScoredFace(0.0, 0, [1, 2, 3, 4], score)] if score is not None else []
    output = ResultWriter(open_store(dest), Settings(frames=frames), 60)
    status = cause.status if cause else Status.SCORED
    output.add(Video(uri, "v1"), card, Result(status=status, cause=cause, score=score, faces=faces))
    output.commit(after)


@pytest.fixture
def history(tmp_path):
    commit(tmp_path, "/a", 0.1)
    commit(tmp_path, "/a", 0.2)
    commit(tmp_path, "/a", 0.3, model="other")
    commit(tmp_path, "/a", 0.4, frames=8)
    commit(tmp_path, "/b", 0.9)
    commit(tmp_path, "/b", None, cause=Cause.UNDECODABLE)
    return tmp_path


def test_the_latest_row_for_a_video_model_and_settings_is_current(history):
    assert read_results(history)["score"].to_pylist() == [0.4, 0.3, 0.2, None]
    assert sorted(read_faces(history)["score"].to_pylist()) == [0.2, 0.3, 0.4]


def test_the_manuals_sql_gives_the_same_rows_without_facesift(history):
    database = duckdb.connect()
    views = re.search(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    database.execute(views.replace("'results/", f"'{history}/"))
    for view, ours in (("videos", read_results(history)), ("faces", read_faces(history))):
        theirs = database.execute(f"SELECT result_id FROM {view}").fetchall()
        assert sorted(row[0] for row in theirs) == sorted(ours["result_id"].to_pylist())


@pytest.mark.parametrize("table", schema.TABLES)
def test_the_manuals_table_names_every_stored_column_and_no_other(table, history):
    section = MANUAL.read_text().partition(f"## DEST/{table}\n")[2].partition("\n## ")[0]
    named = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE)))
    stored = {name for part in history.glob(f"{table}/2*") for name in pq.read_schema(part).names}
    assert set(named) == stored.union(schema.TABLES[table].names)


def test_the_manual_explains_every_cause():
    assert [cause for cause in Cause if f"`{cause}`" not in MANUAL.read_text()] == []


def test_faces_without_their_commit_do_not_count(tmp_path, monkeypatch):
    commit(tmp_path, "/a", 0.1)
    replace = Path.replace

    def fill_the_disk(draft, path):
        if path.parent.name == "videos" and path.suffix == ".parquet":
            raise OSError(28, "No space left on device")
        replace(draft, path)

    monkeypatch.setattr(Path, "replace", fill_the_disk)
    with pytest.raises(FacesiftError, match="No space left"):
        commit(tmp_path, "/a", 0.2)
    assert pq.read_table(tmp_path / "faces").num_rows == 2
    assert pq.read_table(tmp_path / "videos").num_rows == 1
    assert read_faces(tmp_path)["score"].to_pylist() == [0.1]


def test_a_clock_set_back_does_not_hide_new_rows(tmp_path):
    commit(tmp_path, "/a", 0.1, after=datetime(2200, 1, 1, tzinfo=UTC))
    commit(tmp_path, "/a", 0.2, after=DoneVideos(open_store(tmp_path), [], "").latest_commit)
    assert read_results(tmp_path)["score"].to_pylist() == [0.2]


@pytest.mark.parametrize(
    ("cause", "version", "timeout_s", "done"),
    [
        (None, "v1", 600, True),
        (None, "v2", 60, False),
        (Cause.UNDECODABLE, "v1", 60, True),
        (Cause.MODEL_FAILED, "v1", 60, True),
        (Cause.FORBIDDEN, "v1", 60, False),
        (Cause.WORKERS_FAILING, "v1", 60, False),
        (Cause.READ_FAILED, "v1", 60, False),
        (Cause.TIMEOUT, "v1", 60, True),
        (Cause.TIMEOUT, "v1", 61, False),
        (Cause.MODEL_TOO_SLOW, "v1", 61, False),
    ],
)
def test_what_counts_as_done(cause, version, timeout_s, done, tmp_path):
    commit(tmp_path, "/a", None, cause=cause)
    video = Video("/a", version)
    earlier = DoneVideos(open_store(tmp_path), ["hash of m"], Settings(frames=32).id).find(
        video, "hash of m"
    )
    assert earlier.settles(video, timeout_s) is done


@pytest.mark.parametrize(
    ("metadata", "message"), [({}, "not written by facesift"), ({schema.FORMAT_KEY: "99"}, "newer")]
)
def test_a_file_of_another_format_is_refused(metadata, message, history):
    pq.write_table(pa.table({"uri": ["/c"]}, metadata=metadata), history / "videos/x.parquet")
    with pytest.raises(FacesiftError, match=message):
        read_results(history)


def test_a_damaged_file_is_named(history):
    (history / "videos/x.parquet").write_bytes(b"rubbish")
    with pytest.raises(FacesiftError, match=r"x\.parquet"):
        read_results(history)


def test_results_never_go_among_the_users_videos(tmp_path):
    (tmp_path / "videos").mkdir()
    (tmp_path / "videos/holiday.mp4").touch()
    with pytest.raises(FacesiftError, match="choose another --output"):
        prepare_output(open_store(tmp_path))
    assert not (tmp_path / "faces").exists()


def test_text_stays_text_in_csv(tmp_path):
    commit(tmp_path, '/a,"b"\nc', model="=SUM(A1)")
    text = io.StringIO(newline="")
    export.write_csv(read_results(tmp_path), text)
    (row,) = csv.DictReader(io.StringIO(text.getvalue(), newline=""))
    assert (row["uri"], row["model"], row["score"]) == ('/a,"b"\nc', "'=SUM(A1)", "0.5")
