"""`calibrate` and `compare` on videos that a model was trained on."""

import shutil
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from facesift.core.records import Result, Status, Video
from facesift.inference.bundle import hash_file, load_bundle
from facesift_train.data.crops import layout
from facesift_train.export.seen_videos import seen_videos
from facesift_train.train.runs import read_plan
from tests.support.datasets import train
from tests.support.outputs import commit, facesift, write_labels
from tests.training.train.test_fit import fit


@pytest.fixture(scope="module")
def tuned(prepared, tmp_path_factory):
    """A bundle whose fakes were seen only by the run that it started from."""
    folder = tmp_path_factory.mktemp("seen")
    short = ["steps=1", "validate_every=0"]
    first = fit(folder / "first", prepared / "videos", overrides=short)
    options = {"overrides": [*short, "augment=self-blend"], "start_from": first}
    train("export", fit(folder / "second", prepared / "reals", **options), "-o", folder / "tuned")
    return folder / "tuned"


def screened(prepared, folder, *bundles):
    """The planted videos, as if copied to a bucket, and their labels."""
    paths = sorted((prepared / "planted").rglob("*.mp4"))
    videos = [Video(f"s3://b/{p.relative_to(prepared)}", f"{p.stat().st_size}-etag") for p in paths]
    results = [Result(status=Status.SCORED, score=n / 100) for n in range(len(videos))]
    for bundle in bundles:
        commit(folder, load_bundle(bundle).card, zip(videos, results, strict=True))
    return write_labels(folder / "l.csv", [(v.uri, int("/fake/" in v.uri)) for v in videos])


def assert_only_the_test_split_counts(printed):
    assert "the model was trained on: 40\n" in printed
    assert "s3://b/planted/train/fake/15.mp4\n" in printed
    assert "/test/" not in printed.partition("Videos that both")[0]


def test_they_are_left_out_and_named(tuned, brightness, prepared, tmp_path):
    labels = screened(prepared, tmp_path, tuned, brightness)
    printed = facesift("calibrate", tmp_path, "--labels", labels, "--fpr", 0.5, "--model", tuned)
    assert_only_the_test_split_counts(printed)
    printed = facesift("compare", tmp_path, brightness, tuned, "--labels", labels)
    assert_only_the_test_split_counts(printed)
    assert "AUC on 6 real and 6 fake" in printed
    card = (tuned / "model.json").read_text()
    assert ".mp4" not in card
    assert str(prepared) not in card


def test_renamed_copies_are_left_out_by_their_bytes(tuned, prepared, tmp_path):
    paths = sorted((prepared / "planted").rglob("*.mp4"))
    videos = [Video(f"/copies/copy-{n}.mp4", "1-1") for n in range(len(paths))]
    results = [Result(status=Status.SCORED, score=0.5, sha256=hash_file(path)) for path in paths]
    commit(tmp_path, load_bundle(tuned).card, zip(videos, results, strict=True))
    labels = write_labels(tmp_path / "l.csv", [(video.uri, "real") for video in videos])
    printed = facesift("calibrate", tmp_path, "--labels", labels, "--fpr", 0.5)
    assert "the model was trained on: 40\n" in printed


def test_crops_that_an_earlier_release_prepared_still_give_their_names(tuned, prepared, tmp_path):
    crops = shutil.copytree(prepared / "reals", tmp_path / "crops")
    (part,) = layout.index_parts(crops)
    pq.write_table(pq.read_table(part).drop_columns("sha256"), part)
    plan = replace(read_plan(tuned.parent / "second"), data=[crops], started_from=None)
    assert len(seen_videos(plan)["videos"].split()) == 16


def test_an_ensemble_has_seen_what_its_members_have(tuned, brightness, prepared, tmp_path):
    train("ensemble", brightness, tuned, "-o", tmp_path / "both")
    labels = screened(prepared, tmp_path / "out", tmp_path / "both")
    printed = facesift("calibrate", tmp_path / "out", "--labels", labels, "--fpr", 0.5)
    assert_only_the_test_split_counts(printed)


def test_a_model_tuned_from_a_bundle_takes_on_its_videos_and_limits(tuned, prepared, tmp_path):
    base = shutil.copytree(tuned, tmp_path / "base")
    replace(load_bundle(base).card, limits="It misses lip-sync.").write(base)
    overrides = ["steps=1", "validate_every=0", "augment=self-blend"]
    run = fit(tmp_path / "run", prepared / "reals", overrides=overrides, start_from=base)
    train("export", run, "-o", tmp_path / "again")
    card = load_bundle(tmp_path / "again").card
    assert card.training["videos"] == load_bundle(tuned).card.training["videos"]
    assert card.limits.endswith("Of its base, tuned: It misses lip-sync.")


def test_a_run_that_has_gone_costs_only_its_own_videos(tuned):
    shutil.rmtree(tuned.parent / "first")
    assert len(seen_videos(read_plan(tuned.parent / "second"))["videos"].split()) == 2 * 16
