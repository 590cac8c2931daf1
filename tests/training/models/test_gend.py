"""The recipe that tunes only a transformer's LayerNorms, on pairs."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch

from facesift.core.errors import FacesiftError
from facesift_train.data.crops.pairs import Pairs
from facesift_train.data.crops.store import CropStore
from facesift_train.data.datasets.ffpp import read_ffpp
from facesift_train.data.samples import FAKE, REAL
from facesift_train.models.families import choose_recipe
from facesift_train.models.gend.losses import sphere_losses
from facesift_train.models.gend.model import GendConfig
from facesift_train.train import runs
from facesift_train.train.batches import Batches, TrainingCrops
from tests.support.datasets import ffpp_tree
from tests.training.train.test_fit import fit, last_weights


def test_it_trains_the_norms_and_the_head_and_nothing_else(prepared, tmp_path):
    small = ["model.backbone=test_vit", "model.input_size=96", "pretrained=false"]
    run = fit(tmp_path, prepared / "videos", name="gend", overrides=small)
    start = safetensors.torch.load_file(run / runs.START)
    moved = {name for name, now in last_weights(run).items() if not torch.equal(now, start[name])}
    assert moved == {name for name in start if ".norm" in name or ".head." in name}
    assert "model.vit.blocks.0.norm1.weight" in moved
    assert runs.load_model(run).assess(torch.zeros(3, 384, 384, 3))[0].shape == (3, 1)


def test_mixed_precision_leaves_the_resizing_alone_and_its_cost_can_be_counted(crops):
    config = GendConfig(backbone="test_vit", input_size=96)
    model, faces, seen = config.build(), torch.from_numpy(crops), []
    model.vit.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    for is_mixed in (False, True):
        with torch.autocast("cpu", enabled=is_mixed):
            model(faces)
    assert torch.equal(*seen)
    assert model.to("meta").assess(faces.to("meta"))[0].shape == (2, 1)


def test_a_fake_of_ffpp_is_paired_with_the_nearest_frame_of_its_target(tmp_path):
    samples = read_ffpp(ffpp_tree(tmp_path), methods=["Face2Face"]).samples
    video = np.repeat(np.arange(len(samples)), 3)
    is_real = np.array([sample.label == REAL for sample in samples])[video]
    store = SimpleNamespace(
        videos={"video": [s.key for s in samples], "group": [s.group for s in samples]},
        crops={"video": video, "frame": np.tile([0, 10, 20], len(samples)) * (1 + is_real)},
        for_training=lambda _: np.flatnonzero(is_real),
    )
    lasts = [3 * place + 2 for place, sample in enumerate(samples) if sample.label == FAKE]
    found = {
        samples[video[fake]].path.stem: (samples[video[real]].path.stem, store.crops["frame"][real])
        for fake, real in zip(lasts, map(Pairs(store).real_of, lasts), strict=True)
    }
    assert found == {f"00{n}_00{n ^ 1}": (f"00{n}", 20) for n in range(6)}


def test_a_pair_shares_its_source_and_its_augmentation(prepared, monkeypatch):
    store = CropStore(prepared / "videos")
    greys = 60 + 5 * np.unique(store.of_crops("group"), return_inverse=True)[1]
    monkeypatch.setattr(store, "picture", lambda row: np.full((384, 384, 3), greys[row], np.uint8))
    recipe = choose_recipe("gend", ["batch_size=12", "augment=camera,compression"])
    images, labels, _ = Batches(TrainingCrops([store], recipe), recipe, side=384)[1]
    assert torch.equal(images[labels == REAL], images[labels == FAKE])
    assert len(images.unique(dim=0)) == 6

    store.videos["group"] = store.videos["video"]
    with pytest.raises(FacesiftError, match="paired=false"):
        TrainingCrops([store], recipe)


def test_alignment_and_uniformity_of_three_points_on_a_circle():
    directions = torch.tensor([[1.0, 0], [0, 1], [-1, 0]])
    alignment, uniformity = sphere_losses(directions, torch.tensor([REAL, REAL, FAKE]))
    assert alignment.item() == pytest.approx(2)
    assert uniformity.item() == pytest.approx(math.log((2 * math.exp(-4) + math.exp(-8)) / 3))
