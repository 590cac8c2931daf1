"""The promises of the statistics, in simulation and against other implementations."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from facesift.evaluation.statistics import compare_aucs, rate, reals_needed, threshold_for


@pytest.mark.parametrize(("fpr", "needed"), [(0.1, 29), (0.05, 59), (0.01, 299), (0.001, 2995)])
def test_how_many_reals_a_bound_takes(fpr, needed):
    assert reals_needed(fpr) == needed
    assert (1 - fpr) ** needed <= 0.05 < (1 - fpr) ** (needed - 1)


@pytest.mark.parametrize(("count", "fpr"), [(350, 0.01), (1000, 0.01), (150, 0.05)])
@pytest.mark.parametrize(
    "truth", [stats.beta(0.5, 4), stats.binom(40, 0.3)], ids=["smooth", "tied"]
)
def test_the_false_alarm_bound_holds_in_95_of_100_draws(count, fpr, truth):
    draws = truth.rvs((1000, count), random_state=0)
    false_alarms = truth.sf([threshold_for(reals, fpr) for reals in draws])
    assert np.mean(false_alarms <= fpr) >= 0.95


@pytest.mark.parametrize(("count", "fpr"), [(299, 0.01), (472, 0.01), (473, 0.01), (5000, 0.05)])
def test_the_threshold_is_the_lowest_that_keeps_the_promise(count, fpr):
    """The share above the kth highest of n uniform scores is Beta(k, n + 1 - k)."""
    k = count - int(threshold_for(np.arange(count, dtype=float), fpr))
    assert stats.beta.cdf(fpr, k, count + 1 - k) >= 0.95 > stats.beta.cdf(fpr, k + 1, count - k)


@pytest.mark.parametrize("found", [0, 7, 20])
def test_a_rate_has_the_exact_interval_and_copies_do_not_narrow_it(found):
    hits, groups = np.arange(20) < found, np.arange(20)
    exact = pytest.approx(tuple(stats.binomtest(found, 20).proportion_ci()))
    assert rate(hits, groups).interval_95 == exact
    assert rate(hits.repeat(5), groups.repeat(5)).interval_95 == exact


def two_models(rng, is_fake):
    shared = rng.normal(size=len(is_fake))
    return [
        gap * is_fake + 0.9 * shared + 0.19**0.5 * rng.normal(size=len(is_fake)) for gap in (1, 1.3)
    ]


def test_aucs_match_scikit_learn_and_copies_in_a_group_change_nothing():
    is_fake, groups = np.arange(80) < 30, np.arange(80)
    a, b = np.round(two_models(np.random.default_rng(0), is_fake), 1)
    estimates = compare_aucs(a, b, is_fake, groups)
    theirs = [roc_auc_score(is_fake, scores) for scores in (a, b)]
    assert [each.value for each in estimates] == pytest.approx([*theirs, theirs[1] - theirs[0]])
    copied = compare_aucs(*(each.repeat(4) for each in (a, b, is_fake, groups)))
    assert copied[2].interval_95 == pytest.approx(estimates[2].interval_95)


def test_the_paired_interval_covers_the_true_difference_and_is_no_wider_than_it_must_be():
    rng, is_fake = np.random.default_rng(0), np.arange(150) < 50
    truth = stats.norm.cdf(1.3 / 2**0.5) - stats.norm.cdf(1 / 2**0.5)
    gains = [
        compare_aucs(*two_models(rng, is_fake), is_fake, np.arange(150))[2] for _ in range(500)
    ]
    covered = np.mean([gain.interval_95[0] <= truth <= gain.interval_95[1] for gain in gains])
    assert 0.93 <= covered <= 0.98


def test_there_is_no_interval_from_too_few_or_from_no_mistakes():
    is_fake, groups = np.arange(40) < 20, np.arange(40)
    a, b = two_models(np.random.default_rng(0), is_fake)
    assert compare_aucs(a, b, is_fake, groups // 4)[2].interval_95 is None
    assert compare_aucs(a, is_fake * 1.0, is_fake, groups)[1].interval_95 is None
