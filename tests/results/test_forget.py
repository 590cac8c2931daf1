"""`facesift forget`: nothing of the video stays, whatever else is going on."""

import os
import shlex
import shutil
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import typer

from facesift import FacesiftError, read_faces, read_results
from facesift.core.records import Result, ScoredFace, Status, Video
from facesift.results import index, schema
from facesift.results.compaction import compact
from facesift.results.erasure import Erasure, Named
from facesift.results.parts import read_table, write_part
from facesift.results.repair import repair
from facesift.results.writer import own_files
from facesift.storage.store import open_store
from facesift.storage.uris import file_prefix
from tests.support.outputs import (
    CARD,
    Interrupted,
    facesift,
    new_ledger,
    write_copies,
    write_scores,
)

SECRET, OTHERS = "/in/secret.mp4", ["/in/b.mp4", "/in/c.mp4"]


@pytest.fixture(autouse=True)
def _quick_and_indexed(monkeypatch):
    monkeypatch.setattr(index, "_FEWEST_FILES", 2)
    monkeypatch.setattr(os, "fsync", lambda _: None)


def add(ledger, *uris):
    for uri in uris:
        faces, tracks = [ScoredFace(0, 0, [1, 2, 3, 4], 0.5)], {0: np.ones(4)}
        result = Result(status=Status.SCORED, score=0.5, faces=faces, embeddings=tracks)
        ledger.add(Video(uri, "1"), {CARD.sha256: result})
        ledger.add_list_columns(Video(uri, "1"), {"case": f"of {uri}"})
    ledger.commit()


def fill(dest):
    store = open_store(dest)
    ledger = new_ledger(store)
    add(ledger, SECRET, OTHERS[0])
    add(ledger, SECRET, OTHERS[1])
    write_part(
        store, "outbox", datetime.now(UTC), pa.table({"uri": [SECRET, OTHERS[0]], "n": [1, 2]})
    )
    for uri in (SECRET, OTHERS[0]):
        store.write(f"uploads/{file_prefix(uri)}", uri.encode())
    new_ledger(store)  # which indexes
    return dest


@pytest.fixture
def copy(tmp_path):
    """Gives a fresh copy of one output."""
    filled, numbers = fill(tmp_path / "filled"), count()
    return lambda: Path(shutil.copytree(filled, tmp_path / str(next(numbers))))


def naming(dest, word="secret"):
    """The folders with a file that holds the word, even compressed."""
    store, found = open_store(dest), set()
    for folder in store.names(""):
        for name in store.names(folder):
            data = store.read(f"{folder}/{name}")
            with suppress(pa.ArrowException, OSError):
                data += str(pq.ParquetFile(pa.BufferReader(data)).read().to_pylist()).encode()
            if word.encode() in data:
                found.add(folder)
    return found


def forget(store, *uris):
    return Erasure(store, Named(uris or [SECRET])).carry_out()


def assert_whole(dest, uris=OTHERS):
    rows = read_results(dest)
    assert rows.select(["uri", "case"]).to_pylist() == [{"uri": u, "case": f"of {u}"} for u in uris]
    assert sorted(read_faces(dest)["uri"].to_pylist()) == uris


def kill():
    raise KeyboardInterrupt


@pytest.mark.parametrize("on_s3", [False, True])
def test_no_byte_names_the_video_and_the_others_are_whole(on_s3, tmp_path, request):
    dest = fill(f"s3://{request.getfixturevalue('bucket')}/out" if on_s3 else tmp_path)
    store = open_store(dest)
    orphan = pa.Table.from_pylist([{"result_id": "orphan", "uri": SECRET}], schema.FACES)
    write_part(store, schema.FACES_FOLDER, datetime.now(UTC), orphan)
    store.write(f"faces/.{'0' * 32}.tmp", b"PAR1 secret")
    store.write("damaged/videos-1.parquet", b"PAR1 secret")
    for table in (schema.LABELS_FOLDER, schema.SAMPLES_FOLDER):
        write_part(store, table, datetime.now(UTC), pa.table({"uri": [SECRET, OTHERS[0]]}))
    before = naming(dest)
    assert before == {*schema.PER_VIDEO_TABLES, "uploads", "damaged"}
    assert SECRET in facesift("forget", dest, SECRET, "--dry-run")
    assert naming(dest) == before
    printed = facesift("forget", dest, SECRET)
    assert f"Videos erased: 1\n  {SECRET}\nRows: 2 in videos, 3 in faces, 2 in track_" in printed
    assert "Files: 1 in uploads, 1 in damaged\n" in printed
    assert ("noncurrent versions" in printed) is on_s3
    assert naming(dest) == set()
    assert naming(dest, OTHERS[0]) == before - {"damaged"}
    assert_whole(dest)
    assert repair(store).withdrawn == 0
    with pytest.raises(FacesiftError, match=f"No row is of {SECRET}"):
        facesift("forget", dest, SECRET)


NAMES = ["/a/1.mp4", "/a/1.mp4.bak", "/a/b/2.mp4", "/ab/3.mp4", "file:///a/%FF.mp4"]
NAMES += ["s3://b/x", "s3://b/x/1", "s3://b/x-2/1", "s3://bb/x", "upload://7/a.mp4"]


@pytest.mark.parametrize(
    ("given", "erased"),
    [
        ("/a/1.mp4", [0]),
        ("/a", [0, 1, 2, 4]),
        ("/a/b/../b/", [2]),
        ("/a/\udcff.mp4", [4]),
        ("file:///a/%FF.mp4", [4]),
        ("S3://b/x", [5, 6]),
        ("s3://b/x/", [6]),
        ("s3://b", [5, 6, 7]),
        ("upload://7", [9]),
        ("/a/1", []),
    ],
)
def test_a_prefix_ends_at_a_path_boundary(given, erased, tmp_path):
    with nullcontext() if erased else pytest.raises(FacesiftError):
        facesift("forget", write_scores(tmp_path, dict.fromkeys(NAMES, 0.5)), given)
    left = read_results(tmp_path)["uri"].to_pylist()
    assert [at for at, uri in enumerate(NAMES) if uri not in left] == erased


def test_a_relative_path_through_a_link_is_found_and_an_empty_one_refused(tmp_path, monkeypatch):
    dest = write_scores(tmp_path / "out", {f"{tmp_path}/real/a.mp4": 0.5})
    (tmp_path / "link").symlink_to(tmp_path / "real")
    monkeypatch.chdir(tmp_path)
    for words in ([""], ["s3://"], [], ["link", "--missing"]):
        with pytest.raises((FacesiftError, typer.BadParameter), match="give "):
            facesift("forget", dest, *words)
    assert "Videos erased: 1" in facesift("forget", dest, "link/a.mp4")


def test_missing_erases_only_what_is_certainly_gone(tmp_path, s3_server, bucket, proxy):
    for folder in ("in", "mount"):
        (tmp_path / folder).mkdir()
    (tmp_path / "in/here.mp4").touch()
    for key in ("here.mp4", "forbidden.mp4", "gone.mp4.bak"):
        s3_server.upload(bucket, key, b"x")
    proxy.fault = lambda _, path: (403, "AccessDenied") if "forbidden" in path else None
    kept = [f"{tmp_path}/{name}" for name in ("in/here.mp4", "mount/a.mp4", "disk/2024/a.mp4")]
    kept += [f"s3://{bucket}/here.mp4", f"s3://{bucket}/forbidden.mp4", "s3://no-such-bucket/a.mp4"]
    kept += ["upload://7/a.mp4"]
    gone = [f"{tmp_path}/in/gone.mp4", f"s3://{bucket}/gone.mp4"]
    dest = write_scores(tmp_path / "out", dict.fromkeys(kept + gone, 0.5))
    printed = facesift("forget", dest, "--missing")
    assert read_results(dest)["uri"].to_pylist() == sorted(kept)
    for place in (f"{tmp_path}/mount", f"{tmp_path}/disk", "s3://no-such-bucket/"):
        assert f"  1 in {place} (" in printed


@pytest.mark.parametrize("version", [1, 2])
def test_earlier_formats_keep_their_other_rows(version, tmp_path):
    dest = shutil.copytree(Path(__file__).with_name(f"format-{version}"), tmp_path / "old")
    first, *others = read_results(dest).to_pylist()
    facesift("forget", dest, first["uri"])
    assert naming(dest, first["uri"]) == set()
    assert read_results(dest).to_pylist() == others
    assert len(read_faces(dest)) == sum(row["faces_scored"] for row in others)


def test_a_kill_at_any_step_leaves_a_sound_output_and_a_rerun_finishes(copy):
    for step in count():
        store = Interrupted(dest := copy(), step, kill)
        with suppress(KeyboardInterrupt):
            forget(store, "/in/secret.mp4")
        assert set(OTHERS) <= set(read_faces(dest)["uri"].to_pylist())
        if store.has_happened:
            facesift("forget", dest, SECRET)
        assert naming(dest) == set()
        assert (dest / schema.ERASURE_MARK).exists()
        assert_whole(dest)
        if not store.has_happened:
            break
    assert step > 25


def lose_embeddings_and_repair(store):
    shutil.rmtree(store.location(schema.EMBEDDINGS_FOLDER))
    repair(store)


def index_afresh(store):
    shutil.rmtree(store.location(schema.INDEX_FOLDER))
    new_ledger(store)


@pytest.mark.parametrize("work", [compact, lose_embeddings_and_repair, index_afresh])
def test_nothing_that_copies_rows_brings_them_back(work, copy):
    for step in count():
        dest = copy()
        work(store := Interrupted(dest, step, lambda dest=dest: forget(open_store(dest))))
        if not store.has_happened:
            break
        assert naming(dest) == set()
        assert_whole(dest)
    assert step > 4


@pytest.mark.parametrize("step", [0, 1])
def test_nor_does_a_compaction_that_is_killed_as_soon_as_it_has_written(step, copy):
    class Killed(Interrupted):
        def delete(self, names):
            kill()

    with pytest.raises(KeyboardInterrupt):
        compact(Killed(dest := copy(), step, lambda: forget(open_store(dest))))
    assert not any(SECRET in str(pq.read_table(part)["uri"]) for part in dest.glob("*/*.parquet"))


@pytest.mark.parametrize("other", ["compact", "forget"])
def test_it_may_be_overtaken_by_a_compaction_or_another_erasure(other, copy):
    for step in range(0, 30, 2):
        dest, words = copy(), OTHERS[:1] * (other == "forget")
        forget(
            Interrupted(dest, step, lambda dest=dest, words=words: facesift(other, dest, *words))
        )
        assert naming(dest) == set()
        assert_whole(dest, OTHERS[len(words) :])


@pytest.mark.parametrize("step", range(4, 7))
def test_a_commit_that_it_falls_within_is_whole(step, copy):
    store = Interrupted(dest := copy(), step, lambda: forget(open_store(dest)))
    add(new_ledger(store), SECRET, OTHERS[0])
    assert store.has_happened
    assert sorted(read_faces(dest)["uri"].to_pylist()) == [*OTHERS, SECRET]
    assert repair(store).withdrawn == 0


def test_a_job_whose_draft_it_deletes_writes_it_again(copy, monkeypatch):
    ledger, events = new_ledger(open_store(dest := copy())), ["once"]
    monkeypatch.setattr(os, "fsync", lambda _: events and events.pop() and forget(open_store(dest)))
    add(ledger, "/in/new.mp4")
    assert_whole(dest, [*OTHERS, "/in/new.mp4"])


def test_a_running_job_no_longer_takes_the_video_for_done(copy):
    ledger = new_ledger(store := open_store(copy()))
    assert not ledger.models_left(Video(SECRET, "1"))
    forget(store)
    ledger.refresh()
    assert ledger.models_left(Video(SECRET, "1"))
    assert not ledger.models_left(Video(OTHERS[0], "1"))


def test_a_plain_file_with_no_row_goes_when_its_video_is_named(copy):
    open_store(dest := copy()).write(f"uploads/{file_prefix('upload://7/a')}", b"waiting")
    assert "Files: 1 in uploads" in facesift("forget", dest, "upload://7/a")
    assert naming(dest, "waiting") == set()


def test_a_job_passes_over_every_file_of_its_output(copy):
    forget(store := open_store(dest := copy()))
    is_own = own_files(store)
    assert all(is_own(str(path)) for path in dest.glob("*/*"))
    assert not is_own(f"{dest}/uploads/{file_prefix(SECRET)}.mp4")


def test_a_name_that_matches_nothing_fails_and_deletes_nothing(copy):
    open_store(dest := copy()).write("damaged/review_labels-1.parquet", b"PAR1 labels")
    before = sorted(dest.rglob("*"))
    with pytest.raises(FacesiftError, match=r"No row is of /typo\.mp4"):
        facesift("forget", dest, "/typo.mp4")
    facesift("forget", dest, "--missing")
    assert "damaged/ that would be deleted: 1" in facesift("forget", dest, SECRET, "--dry-run")
    assert sorted(dest.rglob("*")) == before
    with pytest.raises(FacesiftError, match="typo"):
        facesift("forget", dest, "/typo.mp4", SECRET)
    assert_whole(dest)


def write_renamed(folder):
    """old.mp4 was labelled and is now new.mp4. lone.mp4 was labelled and deleted."""
    folder.mkdir()
    (folder / "new.mp4").touch()
    hashes = {"old": "a" * 64, "new": "a" * 64, "lone": "b" * 64}
    dest = write_copies(folder / "out", {f"{folder}/{n}.mp4": (0.5, h) for n, h in hashes.items()})
    said = [("old", "fake", None), ("old", None, "the ear"), ("lone", "real", None)]
    entries = [
        {"uri": f"{folder}/{name}.mp4", "version": "1-1", "sha256": hashes[name]}
        | {"reviewer": "Ann", "label": label, "note": note}
        for name, label, note in said
    ]
    rows = pa.Table.from_pylist(entries)
    write_part(open_store(dest), schema.LABELS_FOLDER, datetime.now(UTC), rows)
    return dest


def labels_in(dest):
    parts = read_table(open_store(dest), schema.LABELS_FOLDER, None)
    rows = [row for part in parts for row in part.to_pylist()]
    return {(os.path.basename(row["uri"]), row["label"] or row["note"]) for row in rows}


def test_labels_stay_while_a_copy_stays(tmp_path):
    dest = write_renamed(folder := tmp_path / "in")
    listed = facesift("forget", dest, "--missing", "--dry-run")
    facesift("forget", dest, "--missing")
    assert labels_in(dest) == {("new.mp4", "fake"), ("new.mp4", "the ear")}
    assert f"notes that would be erased: 1\n  {folder}/lone.mp4: real, by Ann\n" in listed
    assert f"{folder}/old.mp4: fake, by Ann; stays with {folder}/new.mp4" in listed
    assert naming(dest, "old.mp4") == set()
    facesift("forget", dest, folder / "new.mp4")
    assert labels_in(dest) == set()


def test_they_stay_through_a_kill_and_go_if_the_copy_is_erased_meanwhile(tmp_path):
    for step in range(12):
        dest = write_renamed(folder := tmp_path / f"killed-{step}")
        with suppress(KeyboardInterrupt):
            forget(Interrupted(dest, step, kill), f"{folder}/old.mp4")
        forget(open_store(dest), f"{folder}/old.mp4")
        assert labels_in(dest) == {("new.mp4", "fake"), ("lone.mp4", "real")}  # and no note
        dest = write_renamed(folder := tmp_path / f"raced-{step}")
        other = partial(facesift, "forget", dest, folder / "new.mp4")
        forget(Interrupted(dest, step, other), f"{folder}/old.mp4")
        assert labels_in(dest) == {("lone.mp4", "real")}


def test_copies_that_stay_are_named_with_the_command_that_erases_them(tmp_path):
    first, second = "upload://1/a.mp4", "upload://2/it's a.mp4"
    videos = {first: (0.5, "a" * 64), second: (0.5, "a" * 64), "/other.mp4": (0.5, "b" * 64)}
    store = open_store(dest := write_copies(tmp_path, videos))
    for uri in (first, second):
        store.write(f"uploads/{file_prefix(uri)}", b"the bytes")
    *_, heading, advice = facesift("forget", dest, first).splitlines()
    assert heading.startswith("Copies with the same bytes, which stay: 1.")
    facesift(*shlex.split(advice)[1:])
    assert naming(dest, "the bytes") == set()
