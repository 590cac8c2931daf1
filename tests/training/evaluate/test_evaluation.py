import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

import facesift.evaluation.roc as metrics
from facesift.core.errors import FacesiftError
from facesift_train import evaluating, reporting
from facesift_train.data.crops.store import CropStore
from facesift_train.data.crops.aggregation import frame_scores, video_means
from facesift_train.evaluate.robustness import DAMAGES
from tests.support.datasets import train
from tests.support.portraits import portrait

CLIPS = st.tuples(st.integers(0, 10), st.booleans(), st.integers(1, 200))


@given(st.lists(CLIPS, max_size=40))
def test_metrics_match_scikit_learn(clips):
    scores, is_fake, weights = map(np.array, zip(*clips, (3, True, 1), (5, False, 1), strict=True))
    ours = metrics.Ranking(scores / 10, is_fake).measure(weights)
    false, true, _ = oracle.roc_curve(
        is_fake, scores, sample_weight=weights, drop_intermediate=False
    )
    assert ours.auc == pytest.approx(oracle.roc_auc_score(is_fake, scores, sample_weight=weights))
    assert ours.acc == pytest.approx(
        oracle.accuracy_score(is_fake, scores >= 5, sample_weight=weights)
    )
    assert ours.tpr_at_1pct_fpr == pytest.approx(true[false <= 0.01].max())
    # The point (EER, 1 - EER) lies on the curve.
    assert (
        true[false <= ours.eer + 1e-9].max() <= 1 - ours.eer + 1e-9
        or np.isclose(false, ours.eer).any()
    )
    assert true[false >= ours.eer - 1e-9].max() >= 1 - ours.eer - 1e-9


def test_the_equal_error_rate_of_two_normal_distributions():
    is_fake = np.arange(200_000) % 2 == 1
    scores = np.random.default_rng(0).normal(2.0 * is_fake)
    assert metrics.Ranking(scores, is_fake).measure().eer == pytest.approx(0.1587, abs=0.003)


def test_copies_of_one_source_video_do_not_narrow_the_interval():
    is_fake = np.arange(40) % 2 == 1
    scores, groups = np.random.default_rng(0).normal(1.0 * is_fake), np.arange(40)
    once = metrics.estimate(scores, is_fake, groups)["auc"]
    copies = metrics.estimate(*(np.repeat(each, 25) for each in (scores, is_fake, groups)))["auc"]
    assert copies.interval_95 == pytest.approx(once.interval_95)
    assert once.interval_95[0] < once.value - 0.05 < once.value + 0.05 < once.interval_95[1]
    assert metrics.estimate(scores, is_fake, is_fake)["auc"].interval_95 is None


def test_a_video_scores_the_mean_of_its_frames_highest_faces(prepared):
    store = CropStore(prepared / "videos")
    store.crops = {"video": np.array([0, 0, 0, 2]), "frame": np.array([4, 4, 9, 9])}
    videos, means = video_means(*frame_scores(store, np.arange(4), np.array([0.1, 0.8, 0.4, 0.3])))
    assert (videos.tolist(), means.tolist()) == ([0, 2], pytest.approx([0.6, 0.3]))


def test_a_faceless_fake_counts_as_missed_and_methods_are_told_apart(prepared):
    store = CropStore(prepared / "videos")
    fakes = np.flatnonzero((store.videos["split"] == "test") & (store.videos["label"] == 1))
    store.videos["method"][fakes] = ["lost"] * 2 + ["found"] * 4
    store.videos["status"][fakes[:2]] = "no_face"
    kept = ~np.isin(store.crops["video"], fakes[:2])
    store.crops = {name: column[kept] for name, column in store.crops.items()}
    store.model_input = lambda row: np.full((1, 1, 1), store.of_crops("label")[row])
    perfect = evaluating.Subject(
        name="x", sha256="", crop={}, score=lambda crops: crops.ravel() * 1.0
    )

    evaluation = evaluating.evaluate(perfect, [store])
    (measured,) = evaluation.datasets
    assert (measured.fake_videos, measured.unscored) == (6, {"no_face": 2})
    assert (measured.frame["auc"].value, measured.video["auc"].value) == (1, pytest.approx(4 / 6))
    assert {name: each["auc"].value for name, each in measured.by_method.items()} == {
        "found": 1,
        "lost": 0,
    }
    assert "2 no_face, counted as never flagged" in "".join(reporting.describe(evaluation))


@pytest.mark.parametrize("name", DAMAGES)
def test_each_damage_changes_a_picture_a_little(name):
    image = np.ascontiguousarray(portrait()[:201, :255])
    damaged = DAMAGES[name](image, np.random.default_rng(0))
    assert damaged.dtype == np.uint8
    assert 0.3 < np.abs(damaged - image.astype(float)).mean() < 15


def test_a_bundle_on_several_datasets_with_robustness(prepared, brightness, tmp_path):
    data = prepared / "videos", prepared / "stills"
    said = train("evaluate", brightness, "--data", *data, "--robustness", "--output", tmp_path)
    for phrase in ("1. planted, frames", "2. pictures, videos", "JPEG 70", "another kind of crop"):
        assert phrase in said
    saved = json.loads((tmp_path / "metrics.json").read_text())
    assert [list(each["robustness"]) for each in saved["datasets"]] == [list(DAMAGES)] * 2
    assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(FacesiftError, match="lacks real or fake"):
        train("evaluate", brightness, "--data", prepared / "reals")
