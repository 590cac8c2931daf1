"""Nothing but the forgery may tell a pair of twins apart."""

import cv2
import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from facesift.faces.crop import TEMPLATE
from facesift.inference.bundle import DEFAULT_MODEL, load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift_train.data.synthesis.faces import RealFace
from facesift_train.data.synthesis.forgeries import KINDS
from facesift_train.data.synthesis.reconstructions import Reconstructions, reconstructing
from facesift_train.data.synthesis.stock import Stock
from facesift_train.data.synthesis.twins import TwinMaker, publish


@pytest.fixture(scope="module")
def faces(crops):
    return [RealFace(load=crop.copy, points=TEMPLATE) for crop in crops]


@pytest.fixture(scope="module")
def maker(faces, tmp_path_factory):
    stock = Stock(tmp_path_factory.mktemp("stock"), 2)
    with reconstructing(faces, 0, torch.device("cpu")) as make:
        assert list(stock.fill(make, 0, slice(None))) == [0, 1]
        assert not list(stock.fill(make, 0, slice(None)))
    return TwinMaker(faces, Reconstructions(stock))


def draw(kind, maker, count, change=lambda forgery: forgery):
    rng = np.random.default_rng(0)
    return [publish(change(KINDS[kind].make(maker, rng)), rng) for _ in range(count)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "switch_off",
    [lambda f: f._replace(mask=0 * f.mask), lambda f: f._replace(source=f.real.pixels)],
    ids=["no mask", "nothing new"],
)
def test_with_the_forgery_switched_off_a_pair_is_the_same_to_the_byte(kind, switch_off, maker):
    for twins in draw(kind, maker, 8, switch_off):
        assert np.array_equal(twins.real, twins.fake)


@pytest.mark.parametrize("kind", KINDS)
def test_a_pair_differs_where_its_mask_says(kind, maker):
    pairs = draw(kind, maker, 8)
    change = np.stack([cv2.absdiff(each.real, each.fake).mean(axis=2) for each in pairs])
    mask = np.stack([each.mask for each in pairs])
    assert np.average(change, weights=mask) > max(1, 1.5 * np.average(change, weights=1 - mask))


@pytest.mark.parametrize("kinds", [KINDS, ["animation"]], ids=["all", "wholly generated"])
def test_sharpness_does_not_tell_forged_from_real(kinds, maker):
    pairs = [each for kind in kinds for each in draw(kind, maker, 48 // len(kinds))]
    faces = [image[104:360, 64:320] for each in pairs for image in (each.real, each.fake)]
    sharpness = [cv2.Laplacian(face, cv2.CV_32F).std() / face.std() for face in faces]
    assert roc_auc_score([0, 1] * len(pairs), sharpness) == pytest.approx(0.5, abs=0.1)


def test_the_default_model_tells_twins_of_faces_that_it_has_never_seen(maker):
    scorer = InProcessScorer(load_bundle(DEFAULT_MODEL))
    pairs = [each for kind in KINDS for each in draw(kind, maker, 4)]
    scores = scorer.score(np.stack([image for each in pairs for image in (each.real, each.fake)]))
    assert roc_auc_score([0, 1] * len(pairs), scores) > 0.7
