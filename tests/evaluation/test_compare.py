import json

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from facesift import FacesiftError
from tests.support.outputs import facesift, write_labels, write_scores

URIS = [f"/in/{n}.mp4" for n in range(200)]
IS_FAKE = np.arange(200) % 4 == 0
_NOISE = np.random.default_rng(0).uniform(0.01, 0.6, (2, 200))
OLD, NEW = _NOISE[0] + 0.1 * IS_FAKE, _NOISE[1] + 0.35 * IS_FAKE
OLD[7], NEW[7] = 0.99, 0.0


@pytest.fixture
def dest(tmp_path):
    old, new = (dict(zip(URIS, scores.tolist(), strict=True)) for scores in (OLD, NEW))
    write_scores(tmp_path, old | {"/0/changed": 0.1, "/0/1.mp4": 0.2}, model="old")
    write_scores(tmp_path, new | {"/0/1.mp4": None}, model="new")
    write_scores(tmp_path, {"/0/changed": 0.9}, model="new", version="2-2")
    return tmp_path


@pytest.fixture
def labels(tmp_path):
    return write_labels(tmp_path / "labels.csv", zip(URIS, IS_FAKE.astype(int), strict=True))


def compare(dest, *words):
    return json.loads(facesift("compare", dest, *words, "--format", "json"))


def test_agreement_is_over_what_both_scored_in_one_version(dest):
    found = compare(dest, "old", "NEW", "--top", 3)
    assert (found["videos"], found["a"]["scored_alone"], found["b"]["scored_alone"]) == (200, 2, 1)
    assert found["rank_correlation"] == pytest.approx(stats.spearmanr(OLD, NEW).statistic)
    assert found["top_shared"] == len(set(OLD.argsort()[-20:]) & set(NEW.argsort()[-20:]))
    assert len(found["disagreements"]) == 3
    worst = {"uri": "/in/7.mp4", "scores": [0.99, 0.0], "percentiles": [99.75, 0.25]}
    assert found["disagreements"][0] == worst
    assert found["accuracy"] is found["flagged"] is None


def test_labels_say_which_is_better(dest, labels):
    gain = compare(dest, "old", "new", "--labels", labels)["accuracy"]["b_minus_a"]
    assert gain["value"] == pytest.approx(roc_auc_score(IS_FAKE, NEW) - roc_auc_score(IS_FAKE, OLD))
    assert "B ranks videos like these better" in facesift(
        "compare", dest, "old", "new", "--labels", labels
    )
    assert "A ranks videos like these better" in facesift(
        "compare", dest, "new", "old", "--labels", labels
    )


def test_a_name_is_ambiguous_even_if_one_model_left_its_twin_unscored(dest):
    labels = write_labels(dest / "few.csv", [("1.mp4", 0), ("2.mp4", 0), ("4.mp4", 1)])
    printed = facesift("compare", dest, "old", "new", "--labels", labels)
    assert "more of the path: 1\n  line 2: 1.mp4" in printed
    assert "No paired interval" in printed


def test_a_name_is_ambiguous_even_if_only_the_second_model_screened_its_twin(dest):
    write_scores(dest, {"/0/3.mp4": 0.5}, model="new")
    labels = write_labels(dest / "few.csv", [("3.mp4", 0), ("2.mp4", 0), ("4.mp4", 1)])
    assert "line 2: 3.mp4" in facesift("compare", dest, "old", "new", "--labels", labels)


def test_calibrated_models_are_compared_by_what_they_flag(dest, labels):
    facesift("calibrate", dest, "--labels", labels, "--fpr", 0.02)
    a, b = (scores > scores[~IS_FAKE].max() for scores in (OLD, NEW))
    cells = compare(dest, "old", "new")["flagged"]
    assert (cells["only_b"], cells["neither"]) == ((b & ~a).sum(), (~a & ~b).sum())


def test_like_settings_are_preferred_and_a_constant_model_has_no_correlation(dest):
    write_scores(dest, dict.fromkeys(URIS[:5], 0.5), model="flat")
    write_scores(dest, dict.fromkeys(URIS, 0.5), model="flat", frames=8)
    found = compare(dest, "old", "flat")
    assert (found["videos"], found["rank_correlation"]) == (5, None)


def test_mistakes_name_their_remedy(dest):
    write_scores(dest, {"/elsewhere": 0.5}, model="new", weights="newer")
    only_real = write_labels(dest / "real.csv", [(URIS[1], "real")])
    for words, message in [
        (["old", "new"], "give one's hash: 6e6577000000, 6e6577657200"),
        (["old", "6e657765"], "No video was scored by both"),
        (["old", "6f6c"], "the same weights"),
        (["old", "typo"], "choose from"),
        (["old", "6e657700", "--labels", only_real], "1 real and 0 fake"),
    ]:
        with pytest.raises(FacesiftError, match=message):
            compare(dest, *words)
