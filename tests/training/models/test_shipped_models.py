"""What the built-in bundles promise."""

from functools import partial

import numpy as np
import pytest
import torch
from scipy.special import expit

from facesift.inference.bundle import DEFAULT_MODEL, load_bundle, shipped_bundles
from facesift.inference.in_process import InProcessScorer
from facesift_train.data.samples import FAKE, REAL
from facesift_train.train.restore import restore
from tests.support.contract import check_published_config, face_crops

NAMES = [bundle.card.name for bundle in shipped_bundles()]


@pytest.mark.parametrize("name", NAMES)
def test_it_can_be_trained_on_from_where_it_stands(name):
    bundle, crops = load_bundle(name), face_crops(6)
    model, scorer = restore(bundle, crops), InProcessScorer(bundle)
    with torch.no_grad():
        scores, heatmaps, *_ = model.train().assess(torch.from_numpy(crops))
    np.testing.assert_allclose(scores[:, 0], scorer.score(crops), atol=0.02)
    np.testing.assert_allclose(heatmaps, scorer.heatmaps(crops), atol=0.05)
    check_published_config(name, bundle)


def test_the_defaults_score_is_a_logistic_function_of_its_embedding(crops):
    bundle = load_bundle(DEFAULT_MODEL)
    scores, embeddings = InProcessScorer(bundle).assess(crops)
    with torch.no_grad():
        logits = restore(bundle, crops).head(torch.from_numpy(embeddings)).numpy()
    np.testing.assert_allclose(expit(logits[:, FAKE] - logits[:, REAL]), scores, atol=1e-5)
    assert sum(map(len, bundle.read_weights().values())) < 41e6


def test_the_defaults_heat_lies_on_what_was_forged(crops):
    forged = crops.copy()
    mouth = np.s_[:, 250:330, 130:254]
    forged[mouth] = np.roll(crops[::-1], 4, axis=1)[mouth]
    heat = InProcessScorer(load_bundle(DEFAULT_MODEL)).heatmaps(forged)
    assert heat[:, 32:41, 17:31].mean() > heat[:, 14:24, 10:38].mean() + 0.1


@pytest.mark.parametrize("with_motion", [False, True])
def test_a_score_is_set_against_known_real_stills_or_videos(with_motion):
    card = load_bundle(DEFAULT_MODEL).card
    standing = partial(card.among_reals, with_motion=with_motion)
    known = card.real_video_scores if with_motion else card.real_scores
    mark = known["quantiles"]["0.95"]
    assert standing(mark + 1e-6) == "higher than 95% of known real faces"
    assert standing(mark) == "higher than 90% of known real faces"
    assert standing(0) == standing(None) == ""
    assert load_bundle("starter").card.among_reals(1, with_motion=with_motion) == ""
