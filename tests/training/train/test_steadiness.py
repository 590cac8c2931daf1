"""Light and picture quality are not evidence of forgery."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from facesift.inference.bundle import load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift_train.data.crops.store import CropStore
from facesift_train.data.synthesis.camera import worsen
from facesift_train.models.families import RECIPES, choose_recipe
from facesift_train.train.batches import Batches, TrainingCrops
from facesift_train.train.losses import Learner, steadiness_loss


@pytest.mark.parametrize("light", [(1 / 3, 1 / 3, 1 / 3), (0.9, 0.7, 0.5)])
@pytest.mark.parametrize("name", ["sifter", "starter"])
def test_dim_or_tinted_light_hardly_moves_a_shipped_model(name, light, crops):
    scorer, relit = InProcessScorer(load_bundle(name)), np.rint(crops * light)
    assert scorer.score(relit.astype(np.uint8)) == pytest.approx(scorer.score(crops), abs=0.05)


@pytest.mark.parametrize("even_light", [True, False])
def test_in_even_light_the_network_sees_a_dim_face_as_a_bright_one(even_light, crops):
    model, seen = replace(RECIPES["mswt-tiny"].model, even_light=even_light).build(), []
    model.stages[0].register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    for faces in (crops, crops // 2, 0 * crops):
        assert model.eval()(torch.from_numpy(faces)).logits.isfinite().all()
    assert ((seen[0] - seen[1]).abs().mean() < 0.05) == even_light


def test_a_copy_is_drawn_to_its_original_and_a_fakes_less_than_a_reals():
    logits = torch.tensor([[0.0, 1], [0, 1], [0, 3], [0, 3]], requires_grad=True)
    steadiness_loss(logits, torch.tensor([0, 1])).backward()
    assert not logits.grad[:2].any()
    assert logits.grad[2, 1] > logits.grad[3, 1] > 0


@pytest.mark.parametrize("side", [96, 224, 384])
def test_a_worsened_copy_has_less_detail(side, crops):
    def detail(image):
        return np.abs(cv2.Laplacian(image, cv2.CV_32F)).mean()

    image, rng = cv2.resize(crops[0], (side, side)), np.random.default_rng(0)
    for copy in (worsen(image, rng) for _ in range(20)):
        assert (copy.shape, copy.dtype) == (image.shape, np.uint8)
        assert detail(copy) < detail(image)


@pytest.mark.parametrize("name", ["mswt-tiny", "cgformer-tiny"])
def test_copies_follow_an_unchanged_batch_and_add_to_its_loss(name, prepared):
    stores, losses, batches = [CropStore(prepared / "videos")], [], []
    for weight in (0, 1):
        recipe = choose_recipe(name, [f"steadiness_weight={weight}", "batch_size=3"])
        batches.append(Batches(TrainingCrops(stores, recipe), recipe, side=384)[1])
        torch.manual_seed(0)
        losses.append(Learner(recipe.model.build(), recipe).eval()(*batches[-1]))
    (plain, labels, _), (doubled, same_labels, _) = batches
    assert torch.equal(doubled[:3], plain)
    assert torch.equal(labels, same_labels)
    assert len(doubled) == 6
    assert losses[1] > losses[0]
