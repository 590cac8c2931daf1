"""The video's score, on made-up scores whose log-odds vary by person and by frame."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from facesift.analysis.scores import video_score


def call(rng, lengths, forged=0):
    levels = rng.normal(-1.5, 0.7, len(lengths)) + 3.5 * (np.arange(len(lengths)) < forged)
    tracks = np.repeat(np.arange(len(lengths)), lengths)
    frames = np.concatenate([np.arange(length) for length in lengths])
    return frames, tracks, expit(rng.normal(levels[tracks], 0.6))


def outranks(these, those):
    rng = np.random.default_rng(0)
    scores = [video_score(*call(rng, *kind)) for kind in (these, those) for _ in range(200)]
    return roc_auc_score([1] * 200 + [0] * 200, scores)


def test_one_person_scores_the_mean_however_many_tracks():
    scores = np.array([0.1, 0.9, 0.2, 0.4])
    assert video_score(np.arange(4), np.array([0, 1, 1, 2]), scores) == pytest.approx(0.4)


@pytest.mark.parametrize("lengths", [[5, 5], [5] * 12, [32] * 6, [1] * 9, [5, 1, 1, 2, 1, 2, 1]])
def test_a_crowd_does_not_raise_it_and_one_forged_person_does(lengths):
    assert 0.3 < outranks([lengths], [lengths[:1]]) < 0.6
    assert outranks([lengths, 1], [lengths]) > 0.9


@pytest.mark.parametrize("score", [0.0, 0.3, 1.0])
def test_people_who_score_alike_give_that_score(score):
    frames, tracks = np.indices((3, 4)).reshape(2, -1)
    assert video_score(frames, tracks, np.full(12, score)) == pytest.approx(score, abs=1e-6)


def test_the_order_of_faces_and_the_names_of_frames_and_tracks_do_not_matter():
    rng = np.random.default_rng(0)
    frames, tracks, scores = call(rng, [6, 3, 1])
    order = rng.permutation(10)
    renamed = video_score(frames[order] / 25, 9 - 2 * tracks[order], scores[order])
    assert renamed == pytest.approx(video_score(frames, tracks, scores))
