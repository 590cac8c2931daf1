"""A motion model, from videos to a bundle that screens."""

import json

import numpy as np
import pytest

import facesift
from facesift.core.errors import FacesiftError
from facesift.inference.bundle import load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import FACES, MOTION
from facesift_train.data.crops.store import CropStore
from facesift_train.data.synthesis.bursts import twins
from facesift_train.data.synthesis.bursts.footage import Footage
from facesift_train.data.synthesis.bursts.forgeries import forge
from tests.support.clips import write_clip
from tests.support.datasets import train
from tests.support.motion import EXACTLY, swaying

ON_REAL_FORGERIES = ("--set", "augment=flip", "--set", "mask_weight=0")
BRIEFLY = ("--set", "steps=40", "--set", "warm_up_steps=5", "--set", "batch_size=8")


@pytest.fixture(scope="module")
def bursts(tmp_path_factory):
    root, seeds = tmp_path_factory.mktemp("motion"), iter(range(99))
    for split in ("train", "test"):
        for label, flicker in (("real", 0), ("fake", 0.02)):
            (folder := root / "videos" / split / label).mkdir(parents=True)
            for _, seed in zip(range(3), seeds, strict=False):
                write_clip(
                    folder / f"{seed}.mp4", swaying(24, flicker=flicker, seed=seed), **EXACTLY
                )
    options = "--bursts", "--frames", "2", "--holdout", "0", "--workers", "1"
    train("prepare", "folders", root / "videos", *options, "--output", root / "bursts")
    return root / "bursts"


def draw(bursts, count):
    footage, rng = Footage([CropStore(bursts)]), np.random.default_rng(0)
    return np.stack([twins.draw_twins(footage, rng)["maps"] for _ in range(count)])


def test_with_the_forgery_off_there_is_nothing_to_learn(bursts, monkeypatch):
    monkeypatch.setattr(twins, "forge", lambda real, rng: forge(real, rng)._replace(frames=real))
    pairs = draw(bursts, 10)
    assert np.array_equal(pairs[:, 0], pairs[:, 1])


def test_the_default_model_tells_twins_of_footage_that_it_has_never_seen(bursts):
    maps = np.concatenate(draw(bursts, 24), dtype=np.float32)
    scores = InProcessScorer(load_bundle("sifter"), MOTION).score(maps)
    assert (scores[1::2] > scores[::2]).mean() > 0.7


def test_it_learns_real_forgeries_and_joins_an_appearance_model(bursts, brightness, tmp_path):
    run, folder = tmp_path / "run", tmp_path / "both"
    train("fit", "motion", "--data", bursts, "--output", run, *ON_REAL_FORGERIES, *BRIEFLY)
    train("evaluate", run, "--data", bursts)
    (measured,) = json.loads((run / "evaluation/metrics.json").read_text())["datasets"]
    assert measured["video"]["auc"]["value"] == 1
    train("export", run, "--with", brightness, "--output", folder)
    both = load_bundle(folder)
    assert both.card.takes == [FACES, MOTION]
    assert both.read_weights()[FACES] == load_bundle(brightness).read_weights()[FACES]
    facesift.screen(bursts.parent / "videos/test", tmp_path / "out", model=folder, workers=1)
    ranked = facesift.read_results(tmp_path / "out")["uri"].to_pylist()
    assert [uri.split("/")[-2] for uri in ranked] == ["fake"] * 3 + ["real"] * 3
    (folder / MOTION.file).write_bytes(b"other weights")
    with pytest.raises(FacesiftError, match="does not match the hash"):
        load_bundle(folder)


def test_the_default_models_motion_can_be_tuned_on_twins(bursts, tmp_path):
    options = "--start-from", "sifter", "--set", "burst_twins=4", "--set", "learning_rate=0"
    train("fit", "motion", "--data", bursts, "--output", tmp_path / "run", *options, *BRIEFLY)
    train("export", tmp_path / "run", "--output", tmp_path / "tuned")
    tuned, sifter = load_bundle(tmp_path / "tuned"), load_bundle("sifter")
    assert tuned.read_weights()[FACES] == sifter.read_weights()[FACES]
    assert set(sifter.card.trained_on) < set(tuned.card.trained_on)


def test_bursts_and_single_faces_are_not_mistaken_for_each_other(bursts, prepared, tmp_path):
    with pytest.raises(FacesiftError, match="only the motion recipe"):
        train("fit", "cgformer-tiny", "--data", bursts, "--output", tmp_path / "a")
    with pytest.raises(FacesiftError, match="with --bursts"):
        train("fit", "motion", "--data", prepared / "videos", "--output", tmp_path / "b")
    with pytest.raises(FacesiftError, match="without --bursts"):
        train("evaluate", "starter", "--data", bursts, "--output", tmp_path / "c")
