import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

from facesift_train import roc

CLIPS = st.tuples(st.integers(0, 10), st.booleans(), st.integers(1, 200))


@given(st.lists(CLIPS, max_size=40))
def test_metrics_match_scikit_learn(clips):
    scores, is_fake, weights = map(np.array, zip(*clips, (3, True, 1), (5, False, 1), strict=True))
    ours = roc.Curve(scores / 10, is_fake).measure(weights)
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
    assert roc.Curve(scores, is_fake).measure().eer == pytest.approx(0.1587, abs=0.003)


def test_copies_of_one_source_video_do_not_narrow_the_interval():
    is_fake = np.arange(40) % 2 == 1
    scores, groups = np.random.default_rng(0).normal(1.0 * is_fake), np.arange(40)
    once = roc.estimate(scores, is_fake, groups)["auc"]
    copies = roc.estimate(*(np.repeat(each, 25) for each in (scores, is_fake, groups)))["auc"]
    assert copies.interval_95 == pytest.approx(once.interval_95)
    assert once.interval_95[0] < once.value - 0.05 < once.value + 0.05 < once.interval_95[1]
    assert roc.estimate(scores, is_fake, is_fake)["auc"].interval_95 is None
