"""`facesift rerank`: a learned model's rows, from embeddings."""

import shutil
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
import pytest

from facesift import read_results
from facesift.analysis.aggregation import video_score
from facesift.core.errors import FacesiftError
from facesift.core.records import Cause, Result, Status, Video
from facesift.core.settings import Settings
from facesift.evaluation.learning import reranking
from facesift.evaluation.learning.heads import HeadLayers
from facesift.inference.bundle import load_bundle
from facesift.results.done import EarlierResults
from facesift.results.reader import open_results, read_faces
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


def test_screening_replaces_an_estimate_and_never_the_reverse(archive):
    base = load_bundle(archive.model).card
    first, second, blank = (Video(uri, "1-1") for uri in (*archive.uris[:2], "/blank.mp4"))
    true = result_of(archive.tracks[0], UNSEEN)
    commit(archive.dest, archive.ours.card, [(first, true)])
    later = [(first, result_of(archive.tracks[0])), (blank, Result(status=Status.NO_FACE))]
    commit(archive.dest, base, later)
    assert rerank(archive) == reranking.Reranked(estimated=59, unscored=1, up_to_date=1)
    model, store = archive.ours.card.sha256, open_results(archive.dest)
    earlier = EarlierResults(store, [model], Settings().id)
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
