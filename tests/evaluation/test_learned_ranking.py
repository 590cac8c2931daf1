"""`facesift rerank`: a learned model's rows, from embeddings."""

import hashlib
import shutil
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
import pytest

from facesift import read_results
from facesift.analysis.scores import video_score
from facesift.core.errors import FacesiftError
from facesift.core.records import Cause, Result, Status, Video
from facesift.core.settings import Settings
from facesift.evaluation.learning import reranking
from facesift.evaluation.learning.heads import HeadLayers
from facesift.inference.bundle import load_bundle
from facesift.results.done import DoneVideos
from facesift.results.queries import open_results, read_faces
from tests.support.learning import UNSEEN, Archive, result_of, write_headed_bundle
from tests.support.outputs import commit, facesift


@pytest.fixture
def archive(tmp_path):
    archive = Archive(tmp_path, write_headed_bundle(tmp_path / "base"), people=2)
    options = "--labels", archive.labels(), "--model", archive.model, "--no-rerank"
    facesift("learn", archive.dest, *options, "--output", tmp_path / "ours")
    archive.ours = load_bundle(tmp_path / "ours")
    return archive


def rerank(archive, **options):
    return reranking.rerank(open_results(archive.dest), archive.ours, **options)


def ours(table):
    return table.filter(pc.field("model") == "ours").sort_by("uri")


def test_estimates_are_near_a_fresh_screening_and_say_what_they_are(archive):
    before = read_results(archive.dest)
    assert rerank(archive) == reranking.Reranked(estimated=60)
    rows, head = ours(read_results(archive.dest)), HeadLayers(archive.ours).head
    fresh = [result_of(tracks, head.weights, head.bias) for tracks in archive.tracks]
    assert np.abs(rows["score"].to_numpy() - [each.score for each in fresh]).mean() < 0.02
    assert rows["peak_track"].to_numpy()[archive.is_fake].mean() > 0.9
    assert set(rows["cause"].to_pylist()) == {"estimated"}
    faces = ours(read_faces(archive.dest))
    assert faces["result_id"].to_pylist() == np.repeat(rows["result_id"], 8).tolist()
    stored = (faces[name].to_numpy().reshape(60, 8) for name in ("time_s", "track", "score"))
    np.testing.assert_allclose(list(map(video_score, *stored)), rows["score"])
    assert read_results(archive.dest).filter(pc.field("model") == "base") == before
    printed = facesift("results", archive.dest, "--model", "ours")
    assert printed.count("estimated from embeddings") == 60


def test_calibrate_and_compare_say_that_the_rows_are_estimates(archive, tmp_path):
    fresh = Archive(tmp_path, archive.model, first=100)
    rerank(archive)
    labels = "--labels", fresh.labels()
    printed = facesift("calibrate", archive.dest, *labels, "--fpr", 0.1, "--model", "ours")
    for text in (printed, facesift("results", archive.dest, "--model", "ours")):
        assert "labelled videos are estimates from embeddings" in text
    assert "120 of its scores are estimates" in facesift("compare", archive.dest, "base", "ours")


@pytest.mark.parametrize("is_by_names", [False, True])
def test_renamed_copies_of_what_it_learned_from_are_left_out(is_by_names, tmp_path):
    """A card of an earlier release has only names, so the originals must be in the output."""
    archive = Archive(tmp_path, write_headed_bundle(tmp_path / "base"))
    hashes = [hashlib.sha256(b"%d" % n).hexdigest() for n in range(60)]
    results = [replace(result_of(t), sha256=h) for t, h in zip(archive.tracks, hashes, strict=True)]

    def screen(dest, card):
        commit(dest, card, zip((Video(uri, "1-1") for uri in archive.uris), results, strict=True))

    if not is_by_names:
        screen(archive.dest, load_bundle(archive.model).card)
    options = "--labels", archive.labels(), "--model", archive.model, "--no-rerank"
    facesift("learn", archive.dest, *options, "--output", tmp_path / "ours")
    for card in (load_bundle(tmp_path / name).card for name in ("base", "ours") if is_by_names):
        screen(tmp_path / "other", card)
    archive.uris = [f"/copies/{n}.mp4" for n in range(60)]
    for name in ("base", "ours"):
        screen(tmp_path / "other", load_bundle(tmp_path / name).card)
    labels = "--labels", archive.labels()
    with pytest.raises(FacesiftError, match="labels give 0;"):
        facesift("calibrate", tmp_path / "other", *labels, "--fpr", 0.1, "--model", "ours")
    with pytest.raises(FacesiftError, match="0 real and 0 fake"):
        facesift("compare", tmp_path / "other", "base", "ours", *labels)


def test_screening_replaces_an_estimate_and_never_the_reverse(archive):
    base = load_bundle(archive.model).card
    first, second, blank = (Video(uri, "1-1") for uri in (*archive.uris[:2], "/blank.mp4"))
    true = result_of(archive.tracks[0], UNSEEN)
    commit(archive.dest, archive.ours.card, [(first, true)])
    later = [(first, result_of(archive.tracks[0])), (blank, Result(status=Status.NO_FACE))]
    commit(archive.dest, base, later)
    assert rerank(archive) == reranking.Reranked(estimated=59, unscored=1, up_to_date=1)
    model, store = archive.ours.card.sha256, open_results(archive.dest)
    earlier = DoneVideos(store, [model], Settings().id)
    settled = [earlier.find(each, model).settles(each, 60) for each in (first, second, blank)]
    assert settled == [True, False, True]
    commit(archive.dest, archive.ours.card, [(second, true)])
    assert rerank(archive) == reranking.Reranked(up_to_date=61)
    assert ours(read_results(archive.dest))["score"][:2].to_pylist() == [true.score] * 2


def test_a_video_that_has_changed_is_ranked_again(archive):
    rerank(archive)
    changed = [
        (Video(archive.uris[0], "2-2"), result_of(archive.tracks[1])),
        (Video(archive.uris[2], "2-2"), Result.failure(Cause.UNDECODABLE, "empty")),
    ]
    commit(archive.dest, load_bundle(archive.model).card, changed)
    assert rerank(archive) == reranking.Reranked(estimated=1, unscored=1, up_to_date=58)
    scores = ours(read_results(archive.dest))["score"].to_pylist()
    assert (scores[0], scores[2]) == (scores[1], None)


def test_it_goes_on_where_it_was_stopped(archive, monkeypatch):
    Archive(archive.folder, archive.model, 10, first=100)
    monkeypatch.setattr(reranking, "_VIDEOS_PER_COMMIT", 1)

    def stop(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rerank(archive, on_progress=stop)
    done = rerank(archive)
    assert {done.estimated, done.up_to_date} == {10, 60}


def test_it_does_not_bring_back_a_video_that_is_erased_meanwhile(archive, monkeypatch):
    later = Archive(archive.folder, archive.model, 10, first=100)
    monkeypatch.setattr(reranking, "_VIDEOS_PER_COMMIT", 1)
    commands = [["forget", archive.dest, archive.uris[0], later.uris[0], "/none"]]
    no_face = Result(status=Status.NO_FACE)
    commit(archive.dest, load_bundle(archive.model).card, [(Video("/none", "1-1"), no_face)])
    rerank(archive, on_progress=lambda *_: commands and facesift(*commands.pop()))
    uris = ours(read_results(archive.dest))["uri"].to_pylist()
    assert sorted(uris) == sorted(archive.uris[1:] + later.uris[1:])


def test_files_that_a_compaction_has_doubled_count_once(archive):
    for path in list(archive.dest.glob("*/*.parquet")):
        shutil.copy(path, path.with_name(f"3{path.name[1:]}"))
    assert rerank(archive).estimated == 60
    facesift("compact", archive.dest)
    assert len(ours(read_faces(archive.dest))) == 60 * 8


def test_a_picture_with_no_duration_is_ranked_too(archive):
    still = replace(result_of(archive.tracks[0]), duration_s=None)
    commit(archive.dest, load_bundle(archive.model).card, [(Video("/still.jpg", "1-1"), still)])
    rerank(archive)
    scores = ours(read_results(archive.dest))["score"]
    assert scores[-1] == scores[0]


def test_lost_embeddings_get_no_score(archive):
    for path in archive.dest.glob("track_embeddings/*.parquet"):
        path.unlink()
    assert rerank(archive) == reranking.Reranked(lost=60)
    assert not len(ours(read_results(archive.dest)))


def test_another_models_embeddings_are_refused(archive, tmp_path):
    with pytest.raises(FacesiftError, match="not made by `facesift learn`"):
        facesift("rerank", archive.dest, "--model", archive.model)
    unrelated = write_headed_bundle(tmp_path / "unrelated", "score = Tanh (logits)")
    other = Archive(tmp_path / "other", unrelated, 2)
    with pytest.raises(FacesiftError, match="has no results of the model"):
        facesift("rerank", other.dest, "--model", archive.ours.path)
