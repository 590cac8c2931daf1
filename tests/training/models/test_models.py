import math
from dataclasses import replace

import numpy as np
import onnx
import pytest
import pywt
import safetensors.torch
import timm
import torch
from torchvision.transforms.functional import ten_crop

from facesift.core.errors import FacesiftError
from facesift.inference.bundle import Card, screening_crop
from facesift.inference.in_process import InProcessScorer
from facesift_train.export import from_torch
from facesift_train.models.cgformer.losses import patch_loss
from facesift_train.models.cgformer.model import ten_crops
from facesift_train.models.families import RECIPES, choose_recipe
from facesift_train.models.mswt.wavelet import HaarTransform
from facesift_train.train.losses import Learner
from tests.support.contract import check_in_process_and_on_triton, check_published_config
from tests.support.half_precision import check_half_precision

CARD = Card(name="test", sha256="", crop=screening_crop(), trained_on=["two faces"], terms="none")
LABELS = torch.tensor([0, 1])


def take_steps(recipe, crops, count):
    torch.manual_seed(0)
    learner = Learner(recipe.model.build(), recipe)
    optimiser, losses = torch.optim.AdamW(learner.parameters(), 1e-5, fused=True), []
    for _ in range(count):
        optimiser.zero_grad()
        losses.append(learner(torch.from_numpy(crops), LABELS, torch.empty(0)))
        losses[-1].backward()
        optimiser.step()
    return learner.model, [loss.item() for loss in losses]


def test_three_levels_of_haar_bands_equal_pywavelets():
    low = torch.rand(1, 3, 48, 32, generator=torch.Generator().manual_seed(0))
    theirs = low[0].numpy()
    for _ in range(3):
        with torch.autocast("cpu"):  # mixed precision must not reach the wavelet
            low, high = HaarTransform()(low)
        theirs, details = pywt.dwt2(theirs, "haar")
        np.testing.assert_allclose(low[0], theirs, atol=1e-5)
        np.testing.assert_allclose(high[0], np.concatenate(details), atol=1e-5)


# A ViT's blocks are all alike, so two of them show what twelve would.
@pytest.mark.parametrize(
    ("name", "overrides", "heat_side"), [("mswt", [], 48), ("cgformer", ["model.depth=2"], 14)]
)
def test_a_papers_model_trains_exports_and_matches_torch(
    name, overrides, heat_side, crops, tmp_path, triton
):
    model, losses = take_steps(choose_recipe(name, overrides), crops, 2)
    assert losses[1] < losses[0]
    bundle = from_torch.export_bundle(model, CARD, crops, tmp_path)
    with torch.no_grad():
        scores, heatmaps, *_ = model.eval().assess(torch.from_numpy(crops))
    scorer = InProcessScorer(bundle)
    np.testing.assert_allclose(scorer.score(crops), scores[:, 0], atol=1e-4)
    np.testing.assert_allclose(scorer.heatmaps(crops), heatmaps, atol=1e-4)
    assert heatmaps.shape == (2, heat_side, heat_side)
    graph = onnx.load(bundle.path / "model.onnx").graph
    assert all(
        each.type.tensor_type.shape.dim[0].dim_param for each in [*graph.input, *graph.output]
    )
    assert [
        node.op_type for node in graph.node if "faces" in node.input and node.op_type != "Shape"
    ] == ["Cast"]
    assert not any(node.metadata_props or node.doc_string for node in graph.node)
    check_in_process_and_on_triton(tmp_path, triton, faces=2)
    check_published_config(name, bundle)
    check_half_precision(bundle, crops[:1], scores[:1, 0].numpy())


def test_an_export_that_differs_from_torch_is_not_written(crops, tmp_path, monkeypatch):
    model = RECIPES["cgformer-tiny"].model.build()
    write = from_torch.write_onnx

    def write_then_drift(*given, **options):
        write(*given, **options)
        model.head.bias.data[1] += 0.01

    monkeypatch.setattr(from_torch, "write_onnx", write_then_drift)
    with pytest.raises(FacesiftError, match="differs from torch"):
        from_torch.export_bundle(model, CARD, crops, tmp_path)
    assert not list(tmp_path.iterdir())


def test_mswt_starts_as_its_backbone_from_a_local_file(crops, tmp_path):
    backbone = timm.create_model("test_efficientnet").eval()
    safetensors.torch.save_file(backbone.state_dict(), tmp_path / "local.safetensors")
    config = replace(RECIPES["mswt-tiny"].model, input_size=384)
    model = config.build(weights=tmp_path / "local.safetensors").eval()
    faces = torch.from_numpy(crops)
    expected = backbone.forward_features(model.normalise(faces.permute(0, 3, 1, 2).float()))
    torch.testing.assert_close(model(faces).features[-1], expected)
    with pytest.raises(FacesiftError, match="backbone_weights"):
        config.build(weights=tmp_path / "typo.pth")


@pytest.mark.parametrize(
    ("override", "present", "absent"),
    [
        ("model.fusion=fsf", "2.cma", "3.up"),
        ("model.fusion=fsa", "fsa", "cma"),
        ("model.fusion=cma", "cma", "fsa"),
        ("model.fusion=sa", "fsa", "per_band"),
        ("model.fusion=dwt", "per_band", "fsa"),
        ("model.levels=1", "0.up", "1.up"),
        ("model.levels=0", "classifier", "fusions"),
    ],
)
def test_each_ablation_has_only_its_parts_and_trains_them_all(override, present, absent, crops):
    model, _ = take_steps(choose_recipe("mswt-tiny", [override]), crops, 2)
    names = " ".join(model.state_dict())
    assert present in names
    assert absent not in names
    assert all(weight.grad is not None for weight in model.parameters())
    assert all(weight.grad.any() for name, weight in model.named_parameters() if "to_value" in name)


def test_the_soft_loss_moves_wrong_patches_and_leaves_right_ones():
    fake = torch.tensor([0.9, 0.51, 0.49, 0.1])
    maps = torch.stack([1 - fake, fake]).log().view(1, 2, 2, 2).requires_grad_()
    loss = patch_loss("soft", maps, torch.tensor([1]))
    loss.backward()
    assert loss.item() == pytest.approx((math.log(0.5 / 0.49) + math.log(0.5 / 0.1)) / 4)
    assert (maps.grad[0, 1].flatten() < 0).tolist() == [False, False, True, True]
    assert not maps.grad[0, :, 0].any()
    assert patch_loss("hard", maps, torch.tensor([1])).item() == pytest.approx(-fake.log().mean())


@pytest.mark.parametrize(("shared", "heads"), [("true", 1), ("false", 2)])
def test_cgformers_tokens_share_one_head(shared, heads, crops):
    overrides = [f"model.shared_head={shared}", "patch_loss=hard"]
    model, _ = take_steps(choose_recipe("cgformer-tiny", overrides), crops, 1)
    trained = [n for n, w in model.named_parameters() if n.endswith("head.weight") and w.grad.any()]
    assert len(trained) == heads


def test_ten_crops_are_torchvisions():
    image = torch.arange(3 * 20 * 30).view(1, 3, 20, 30)
    ours = ten_crops(image.permute(0, 2, 3, 1), 8)[0].permute(0, 3, 1, 2)
    assert sorted(ours.tolist()) == sorted(torch.cat(ten_crop(image, 8)).tolist())
