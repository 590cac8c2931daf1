"""Damage to an output is reported, and the remedy works. FLIPPED_BITS=4000 tries more bits."""

import os
import random
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import facesift
from facesift.core.errors import DamagedFileError
from facesift.results import schema
from facesift.results.calibrations import read_calibrations
from facesift.results.cards import card_names, read_card
from facesift.results.compaction import compact
from facesift.results.parts import read_table
from facesift.storage.store import open_store
from tests.support import outputs
from tests.support.bundles import write_embedding_bundle
from tests.support.clips import write_clip
from tests.support.portraits import portrait

FLIPS = int(os.environ.get("FLIPPED_BITS", 400))


@pytest.fixture(scope="module")
def screen(tmp_path_factory):
    root = tmp_path_factory.mktemp("damage")
    (root / "in").mkdir()
    for number in range(5):
        write_clip(root / f"in/{number}.mp4", [portrait() // 6 * (number + 2)] * 2)
    model = write_embedding_bundle(root / "model")
    return lambda dest: facesift.screen(root / "in", dest, model=model, frames=2, workers=1)


@pytest.fixture(scope="module")
def whole(screen, tmp_path_factory):
    dest = tmp_path_factory.mktemp("whole")
    screen(dest)
    rows = [(uri, "real", uri) for uri in facesift.read_results(dest)["uri"].to_pylist()]
    labels = outputs.write_labels(dest.parent / "labels.csv", rows, "path,label,group")
    outputs.facesift("calibrate", dest, "--labels", labels, "--fpr", 0.49)
    shutil.rmtree(dest / schema.AUDIT_FOLDER)  # which holds no result
    return dest


@pytest.fixture
def dest(whole, tmp_path):
    return Path(shutil.copytree(whole, tmp_path / "out"))


def everything(dest):
    store = open_store(dest)
    embeddings = read_table(store, schema.EMBEDDINGS_FOLDER, schema.EMBEDDINGS)
    return (
        facesift.read_results(dest).to_pylist(),
        facesift.read_faces(dest).to_pylist(),
        [part.to_pylist() for part in embeddings],
        [read_card(store, name.removesuffix(".json")) for name in card_names(store)],
        read_calibrations(store),
    )


def flip(path, bit):
    data = bytearray(path.read_bytes())
    data[bit // 8] ^= 1 << bit % 8
    path.write_bytes(data)


def files_of(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)


def test_no_flipped_bit_changes_a_result_silently(dest):
    before, rng, files, reported = everything(dest), random.Random(0), files_of(dest), 0
    assert all(before)
    for path in rng.choices(files, k=FLIPS):
        flip(path, bit := rng.randrange(8 * path.stat().st_size))
        try:
            assert everything(dest) == before
        except DamagedFileError as error:
            assert path.name in str(error)
            reported += 1
        flip(path, bit)
    print(f"{reported} of {FLIPS} were reported, and the others changed nothing")
    assert reported > 0.9 * FLIPS


def without_ids(dest):
    faces = facesift.read_faces(dest).select(["uri", "time_s", "score"]).to_pylist()
    rows = facesift.read_results(dest).select(["uri", "status", "cause", "score"]).to_pylist()
    compact(open_store(dest))
    current = [("result_id", "in", facesift.read_results(dest)["result_id"].to_pylist())]
    embeddings = pq.read_table(dest / schema.EMBEDDINGS_FOLDER, filters=current).drop_columns(
        "result_id"
    )
    return rows, sorted(map(str, faces)), sorted(map(str, embeddings.to_pylist()))


@pytest.mark.parametrize("folder", [*schema.TABLES, schema.CARDS_FOLDER])
def test_the_remedy_that_the_message_gives_restores_everything(folder, dest, screen):
    before, path = without_ids(dest), files_of(dest / folder)[0]
    flip(path, 8 * 200)
    with pytest.raises(DamagedFileError, match="facesift repair"):
        everything(dest)
    assert "Run `facesift screen`" in outputs.facesift("repair", dest)
    assert len(files_of(dest / schema.DAMAGED_FOLDER)) == 1
    screen(dest)
    assert without_ids(dest) == before
    assert all(everything(dest))
    assert outputs.facesift("repair", dest) == "Damaged files: 0\n"


def test_a_missing_faces_file_is_reported_and_its_scores_are_kept(dest, screen):
    scores = facesift.read_results(dest)["score"]
    for path in files_of(dest / schema.FACES_FOLDER):
        path.unlink()
    with pytest.raises(facesift.FacesiftError, match="facesift repair"):
        facesift.read_faces(dest)
    outputs.facesift("repair", dest)
    rows = facesift.read_results(dest)
    assert (rows["score"], set(rows["cause"].to_pylist())) == (scores, {"faces_lost"})
    assert screen(dest).screened == 5
    assert facesift.read_faces(dest).num_rows == 10


def test_a_damaged_threshold_is_set_aside(dest):
    flip(files_of(dest / schema.CALIBRATIONS_FOLDER)[0], 8 * 200)
    assert "Run `facesift calibrate`" in outputs.facesift("repair", dest)
    assert read_calibrations(open_store(dest)) == {}


def test_a_tracks_embedding_is_the_mean_of_its_faces_and_stays_out_of_exports(whole):
    scores = {row["result_id"]: row["score"] for row in facesift.read_results(whole).to_pylist()}
    stored = pq.read_table(whole / schema.EMBEDDINGS_FOLDER).to_pylist()
    assert len(stored) == len(scores)
    for row in stored:
        assert np.mean(row["embedding"]) == pytest.approx(scores[row["result_id"]], rel=1e-3)
    assert '"embedding"' not in outputs.facesift("results", whole, "--format", "json")
