import json
from dataclasses import replace

import numpy as np
import pytest

from facesift.analysis.scores import video_score
from facesift.core.errors import FacesiftError
from facesift.inference.inputs import FACES
from facesift_train.data.crops.aggregation import frame_scores, video_scores
from facesift_train.data.crops.store import CropStore
from facesift_train.evaluate import report
from facesift_train.evaluate.evaluation import Subject, measure
from facesift_train.evaluate.robustness import DAMAGES
from tests.support.datasets import train
from tests.support.portraits import portrait


def test_a_video_is_scored_as_in_screening(prepared):
    store = CropStore(prepared / "videos")
    store.crops = {"video": np.array([0, 0, 0, 2]), "frame": np.array([4, 4, 9, 9])}
    store.crops["face"] = np.array([0, 1, 0, 0])
    faces = store, np.arange(4), np.array([0.1, 0.8, 0.4, 0.3])
    assert [each.tolist() for each in frame_scores(*faces)] == [[0, 0, 2], [0.8, 0.4, 0.3]]
    videos, means = video_scores(*faces)
    two_people = video_score(np.array([4, 4, 9]), np.array([0, 1, 0]), faces[2][:3])
    assert (videos.tolist(), means.tolist()) == ([0, 2], pytest.approx([two_people, 0.3]))
    assert [len(each) for each in video_scores(store, np.arange(0), np.empty(0))] == [0, 0]


def test_a_faceless_fake_counts_as_missed_and_methods_are_told_apart(prepared):
    store = CropStore(prepared / "videos")
    fakes = np.flatnonzero((store.videos["split"] == "test") & (store.videos["label"] == 1))
    store.videos["method"][fakes] = ["lost"] * 2 + ["found"] * 4
    store.videos["status"][fakes[:2]] = "no_face"
    kept = ~np.isin(store.crops["video"], fakes[:2])
    store.crops = {name: column[kept] for name, column in store.crops.items()}
    store.model_input = lambda row: np.full((1, 1, 1), store.of_crops("label")[row])
    perfect = Subject(name="x", sha256="", crop={}, scorers={FACES: lambda x: x.ravel() * 1.0})

    evaluation = measure(perfect, [store])
    (measured,) = evaluation.datasets
    assert (measured.fake_videos, measured.unscored) == (6, {"no_face": 2})
    assert (measured.frame["auc"].value, measured.video["auc"].value) == (1, pytest.approx(4 / 6))
    assert {name: each["auc"].value for name, each in measured.by_method.items()} == {
        "found": 1,
        "lost": 0,
    }
    assert "2 no_face, counted as never flagged" in "".join(report.describe(evaluation))


def test_a_card_takes_no_figure_from_too_few_videos(prepared):
    store = CropStore(prepared / "videos")
    store.model_input = lambda row: np.full((1, 1, 1), store.of_crops("label")[row])
    perfect = Subject(name="x", sha256="", crop={}, scorers={FACES: lambda x: x.ravel() * 1.0})
    evaluation = measure(perfect, [store])
    few, enough = (replace(evaluation.datasets[0], real_videos=n, fake_videos=10) for n in (9, 10))
    assert "1.0" not in str(report.for_card(replace(evaluation, datasets=[few])))
    card = report.for_card(replace(evaluation, datasets=[few, enough]))
    assert card["summary"].startswith("video AUC 1.00 [1.00, 1.00] on planted (10 real, 10 fake),")
    assert [each["video"]["auc"]["value"] for each in card["datasets"]] == [1]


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
