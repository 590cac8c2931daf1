import numpy as np
import onnx
import pytest

from facesift.core.errors import FacesiftError
from facesift.inference.bundle import check_fit_to_screen, load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift_train.export import bundles
from tests.support.bundles import write_bundle
from tests.support.contract import check_in_process_and_on_triton
from tests.support.datasets import train


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    """Three parts the starter, which has a heat map, to one part brightness, which has none."""
    root = tmp_path_factory.mktemp("ensemble")
    light = write_bundle(root / "light", terms="research only")
    train("ensemble", "starter", light, "--weight", 3, "--weight", 1, "--output", root / "both")
    return load_bundle(root / "both")


def test_its_score_is_the_weighted_mean_and_its_card_keeps_every_credit(ensemble, crops):
    starter = load_bundle("starter")
    ours, theirs = InProcessScorer(ensemble), InProcessScorer(starter)
    expected = 0.75 * theirs.score(crops) + 0.25 * crops.mean(axis=(1, 2, 3)) / 255
    np.testing.assert_allclose(ours.score(crops), expected, atol=1e-4)
    np.testing.assert_allclose(ours.heatmaps(crops), theirs.heatmaps(crops), atol=1e-5)
    assert ensemble.card.trained_on == [*starter.card.trained_on, "nothing: it measures brightness"]
    assert "research only" in ensemble.card.terms
    assert starter.card.terms in ensemble.card.terms
    assert f"[starter] {starter.card.limits}" in ensemble.card.limits
    assert ensemble.card.accuracy is None
    check_fit_to_screen(ensemble.card, allow_other_crop=False)
    onnx.checker.check_model(ensemble.path / "model.onnx", full_check=True)


def test_it_keeps_the_contract(ensemble, triton):
    check_in_process_and_on_triton(ensemble.path, triton)


def test_ensembles_nest_and_one_other_crop_needs_leave(crops, tmp_path):
    a, b = (write_bundle(tmp_path / f"by{n}", divisor=float(n)) for n in (255, 510))
    c = write_bundle(tmp_path / "c", divisor=1020.0, crop={"kind": "whole-still"})
    train("ensemble", a, b, "--output", tmp_path / "ab")
    assert "--allow-other-crop" in train("ensemble", tmp_path / "ab", c, "-o", tmp_path / "abc")
    bundle = load_bundle(tmp_path / "abc")
    scorer = InProcessScorer(bundle)
    assert scorer.score(np.full_like(crops, 255)) == pytest.approx([0.5, 0.5], abs=1e-4)
    assert scorer.heatmaps(crops) is None
    with pytest.raises(FacesiftError, match="--allow-other-crop"):
        check_fit_to_screen(bundle.card, allow_other_crop=False)


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("a -o out", "two or more different"),
        ("a b a -o out", "two or more different"),
        ("a untrained -o out", "never trained"),
        ("a b -o b", "is a member"),
        ("a b --weight 1 -o out", "one --weight"),
        ("a b --weight 1 --weight -1 -o out", "one --weight"),
        ("a b --weight 1 --weight nan -o out", "one --weight"),
        ("a starter -o out", "one ONNX file holds"),
    ],
)
def test_a_mistake_names_its_remedy_and_writes_nothing(words, phrase, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bundles, "_MAX_WEIGHT_BYTES", 10_000)
    write_bundle(tmp_path / "a")
    write_bundle(tmp_path / "b", divisor=2.0)
    write_bundle(tmp_path / "untrained", divisor=3.0, trained_on=[])
    with pytest.raises(FacesiftError, match=phrase):
        train("ensemble", *words.split())
    assert not (tmp_path / "out").exists()
