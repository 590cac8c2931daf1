"""Imported bundles against the libraries that the weights were made for."""

import re
import shlex
from collections import OrderedDict

import numpy as np
import onnx
import onnx.parser
import PIL.Image
import pytest
import safetensors.torch
import timm
import torch
import transformers

from facesift.core.errors import FacesiftError
from facesift.inference.bundle import check_fit_to_screen, hash_file, load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift_train.export import bundles
from facesift_train.export.importers import gend, hub
from tests.support.contract import check_in_process_and_on_triton
from tests.support.datasets import train

CARD = ["--trained-on", "a few faces", "--terms", "CC0"]
STATED = "--mean 0.5 --std 0.5 --gives logits --fake-class 1"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A tiny random model with the keys of GenD's file, its vision tower and its head."""
    torch.manual_seed(0)
    config = transformers.CLIPVisionConfig(
        hidden_size=128,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=2,
        patch_size=56,
    )
    clip, head = transformers.CLIPVisionModelWithProjection(config).eval(), torch.nn.Linear(128, 2)
    for weight in clip.parameters():  # as built, its norms are all alike and its biases zero
        weight.data += 0.05 * torch.randn_like(weight)
    head.weight.data *= 30
    tensors = {f"feature_extractor.{name}": each for name, each in clip.state_dict().items()}
    tensors |= {f"model.linear.{name}": each for name, each in head.state_dict().items()}
    path = tmp_path_factory.mktemp("published") / "model.safetensors"
    safetensors.torch.save_file(tensors, path)
    return path, clip.vision_model, head


@pytest.fixture(scope="module")
def imported(published, tmp_path_factory):
    """The bundle that `import gend` makes when the hub serves that file, and what it printed."""
    folder, asked = tmp_path_factory.mktemp("imported") / "gend", []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gend, "SHA256", hash_file(published[0]))
        patch.setattr(hub, "hf_hub_download", lambda *_, **o: asked.append(o) or published[0])
        printed = train("import", "gend", "--output", folder)
    assert asked == [{"revision": "891ce014a0308386c4d7d25b3dcf436a22db5504"}]
    return load_bundle(folder), printed


def resized_by_pillow(crops):
    """Without the rounding to bytes, which would hide small errors."""
    planes = map(PIL.Image.fromarray, np.float32(crops).transpose(0, 3, 1, 2).reshape(-1, 384, 384))
    resized = [plane.resize((224, 224), PIL.Image.Resampling.BICUBIC) for plane in planes]
    return np.clip(resized, 0, 255).reshape(-1, 3, 224, 224)


def test_gend_gives_the_scores_of_transformers_clip(published, imported, crops):
    (_, vision, head), (bundle, printed) = published, imported
    processor = transformers.CLIPImageProcessor()
    pixels = processor(list(resized_by_pillow(crops)), do_resize=False, return_tensors="pt")
    with torch.no_grad():
        logits = head(torch.nn.functional.normalize(vision(**pixels).pooler_output))
    expected = logits.softmax(1)[:, 1]
    assert abs(expected[0] - expected[1]) > 0.01
    np.testing.assert_allclose(InProcessScorer(bundle).score(crops), expected, atol=1e-5)
    check_fit_to_screen(bundle.card, allow_other_crop=False)
    assert "non-commercial" in printed.splitlines()[0]
    assert "non-commercial" in bundle.card.terms
    assert bundle.card.accuracy is None


def test_gend_keeps_the_contract(imported, triton):
    check_in_process_and_on_triton(imported[0].path, triton)


def test_gend_refuses_other_weights_and_gives_them_no_credit(published, tmp_path):
    with pytest.raises(FacesiftError, match=f"SHA-256 {hash_file(published[0])}, not d76f0bdf"):
        train("import", "gend", "--weights", published[0], "--output", tmp_path / "gend")
    other = tmp_path / "other.safetensors"
    safetensors.torch.save_file({"weight": torch.zeros(1)}, other)
    stated = ["--weights", other, "--sha256", hash_file(other).upper()]
    with pytest.raises(FacesiftError, match="as GenD on CLIP"):
        train("import", "gend", *stated, "--output", tmp_path / "gend")
    assert not (tmp_path / "gend").exists()
    assert "MIT" not in gend.card_for(hash_file(other)).terms


def test_a_hub_that_cannot_be_reached_names_the_file_to_fetch(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(FacesiftError, match=f"resolve/{gend.REVISION}/model.safetensors and add"):
        train("import", "gend", "--output", tmp_path / "gend")


def test_twind_gives_the_scores_of_its_authors_arrangement(crops, tmp_path, monkeypatch, triton):
    torch.manual_seed(0)
    small = {"embed_dim": 128, "depth": 2, "num_heads": 2, "dynamic_img_size": True}
    backbone = timm.create_model("vit_pe_core_large_patch14_336", **small)
    backbone.head = torch.nn.Identity()
    net = torch.nn.Sequential(OrderedDict(backbone=backbone, head=torch.nn.Linear(128, 2))).eval()
    for weight in net.parameters():  # so that positions and attention matter
        weight.data += 0.1 * torch.randn_like(weight)
    safetensors.torch.save_file(net.state_dict(), tmp_path / "TwinD.safetensors")
    monkeypatch.setattr(hub, "hf_hub_download", lambda _, file, **__: tmp_path / file)
    printed = train("import", "twind", "--output", tmp_path / "twind")

    usual = timm.data.resolve_model_data_config(backbone)
    assert (usual["interpolation"], usual["crop_pct"]) == ("bicubic", 1)
    pictures = (resized_by_pillow(crops) / 255 - usual["mean"][0]) / usual["std"][0]
    with torch.no_grad():
        logits = net(torch.from_numpy(pictures))
    expected, bundle = logits.softmax(1)[:, 1], load_bundle(tmp_path / "twind")
    assert abs(expected[0] - expected[1]) > 0.01
    np.testing.assert_allclose(InProcessScorer(bundle).score(crops), expected, atol=1e-4)
    assert "non-commercial" in printed.splitlines()[0]
    assert "CC BY-NC" in bundle.card.terms
    check_in_process_and_on_triton(bundle.path, triton)


def test_twind_refuses_other_weights(published, tmp_path):
    with pytest.raises(FacesiftError, match="as TwinD"):
        train("import", "twind", "--weights", published[0], "--output", tmp_path / "twind")
    assert not (tmp_path / "twind").exists()


def test_a_timm_classifier_gives_the_scores_of_timms_own_transform(crops, tmp_path):
    torch.manual_seed(0)
    net = timm.create_model("test_vit", num_classes=3, img_size=64).eval()
    net.head.weight.data *= 10
    state = {f"module.{name}": each for name, each in net.state_dict().items()}
    torch.save({"state_dict": state}, tmp_path / "best.pth")
    words = ["--weights", tmp_path / "best.pth", "--fake-class", 2, *CARD, "-o", tmp_path / "mine"]
    assert "--allow-other-crop" in train("import", "timm", "test_vit", "--size", 64, *words)

    usual = timm.data.resolve_model_data_config(net) | {"crop_pct": 1, "input_size": (3, 64, 64)}
    transform = timm.data.create_transform(**usual)
    with torch.no_grad():
        logits = net(torch.stack([transform(PIL.Image.fromarray(crop)) for crop in crops]))
    expected, bundle = logits.softmax(1)[:, 2], load_bundle(tmp_path / "mine")
    assert abs(expected[0] - expected[1]) > 0.05
    np.testing.assert_allclose(InProcessScorer(bundle).score(crops), expected, atol=3e-3)
    assert (bundle.card.name, bundle.card.terms) == ("mine", "CC0")
    with pytest.raises(FacesiftError, match="--allow-other-crop"):
        check_fit_to_screen(bundle.card, allow_other_crop=False)
    with pytest.raises(FacesiftError, match="that very architecture"):
        train("import", "timm", "test_efficientnet", *words)
    with pytest.raises(FacesiftError, match="--weights that were trained"):
        train("import", "timm", "test_vit", *words[2:])


def write_classifier(path, shape="N,3,8,8", classes=2, last="Identity", opset=18, flatten=None):
    """A linear classifier of 8 px pictures. Returns its weights, which are in a second file."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 7, opset_import: ["" : {opset}]>
        linear (float[{shape}] picture) => (float[{shape[0]}, {classes}] answer) {{
            {flatten or "row = Flatten (picture)"}
            logits = MatMul (row, weights)
            answer = {last} (logits)
        }}
    """)
    weights = np.random.default_rng(0).normal(0, 0.1, (192, classes)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    return weights


def import_onnx(folder, stated=STATED, output="bundle"):
    train(
        "import", "onnx", folder / "model.onnx", *shlex.split(stated), *CARD, "-o", folder / output
    )
    return load_bundle(folder / output)


def shrunk(crops, method, box=(0, 0, 384, 384)):
    return np.float32(
        [PIL.Image.fromarray(crop).crop(box).resize((8, 8), method) for crop in crops]
    )


def test_an_old_torch_style_file_with_a_fixed_batch(crops, tmp_path, triton):
    weights = write_classifier(tmp_path / "model.onnx", "1,3,8,8", opset=11)
    stated = "--mean '[0.4, 0.5, 0.6]' --std 0.2,0.3,0.4 --gives LOGITS --fake-class 0 --same-crop"
    bundle = import_onnx(tmp_path, stated)
    pictures = (shrunk(crops, PIL.Image.BILINEAR) / 255 - [0.4, 0.5, 0.6]) / [0.2, 0.3, 0.4]
    odds = np.exp(pictures.transpose(0, 3, 1, 2).reshape(2, -1) @ weights)
    expected = odds[:, 0] / odds.sum(axis=1)
    np.testing.assert_allclose(InProcessScorer(bundle).score(crops), expected, atol=4e-3)
    check_fit_to_screen(bundle.card, allow_other_crop=False)
    check_in_process_and_on_triton(bundle.path, triton)


def test_a_keras_style_file_whose_one_output_means_real(crops, tmp_path):
    weights = write_classifier(tmp_path / "model.onnx", "N,H,W,3", 1, "Sigmoid", opset=21)
    bundle = import_onnx(
        tmp_path,
        "--mean 104,117,123 --std 60 --pixel-max 255 --bgr --resize bicubic --view 40,90,280 "
        "--size 8 --gives probabilities --fake-class 0",
    )
    pictures = shrunk(crops, PIL.Image.BICUBIC, (40, 90, 320, 370))[..., ::-1]
    logits = ((pictures - [104, 117, 123]) / 60).reshape(2, -1) @ weights[:, 0]
    expected = 1 - 1 / (1 + np.exp(-logits))
    np.testing.assert_allclose(InProcessScorer(bundle).score(crops), expected, atol=4e-3)


ONE_ROW = "to = Constant <value_ints = [1, 192]> ()  row = Reshape (picture, to)"


@pytest.mark.parametrize(
    ("file", "stated", "phrase"),
    [
        ({"shape": "1,3,8,8", "flatten": ONE_ROW}, "", "free batch axis"),
        ({"shape": "N,3,H,W"}, "", "as --size"),
        ({"shape": "N,3,H,W"}, "--size 9", "does not run"),
        ({}, "--size 9", "match --size"),
        ({"shape": "N,192"}, "", "one input of floats"),
        ({"last": "Softmax"}, "", "use --gives probabilities"),
        ({"last": "Sigmoid", "classes": 1}, "", "use --gives probabilities"),
        ({}, "--pixel-max 255", "--std is too small"),
        ({}, "--gives probabilities", "use --gives logits"),
        ({}, "--fake-class 2", "has 2 classes"),
        ({}, "--tensor logits", "gives answer"),
        ({}, "--mean 123,117,104", "--pixel-max 255"),
        ({}, "--mean 0,485,0,456,0,406", "one number, or three"),
        ({}, "--std half", "numbers between commas"),
        ({}, "--view 100,100,300", "inside the 384 px crop"),
    ],
)
def test_a_mistake_names_its_remedy_and_writes_nothing(file, stated, phrase, tmp_path, capfd):
    write_classifier(tmp_path / "model.onnx", **file)
    others = [
        option for option in re.findall(r"--\S+ \S+", STATED) if option.split()[0] not in stated
    ]
    with pytest.raises(FacesiftError, match=phrase):
        import_onnx(tmp_path, " ".join([*others, stated]))
    assert not (tmp_path / "bundle").exists()
    assert not capfd.readouterr().err


def test_the_file_is_not_overwritten_nor_read_if_too_large_or_damaged(tmp_path, monkeypatch):
    write_classifier(tmp_path / "model.onnx")
    before = (tmp_path / "model.onnx").read_bytes()
    with pytest.raises(FacesiftError, match="would be lost"):
        import_onnx(tmp_path, output=".")
    for folder in (".", "labels"):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "model.json").write_text('["real", "fake"]')
        with pytest.raises(FacesiftError, match="would be lost"):
            import_onnx(tmp_path, output=folder)
        assert (tmp_path / folder / "model.json").read_text() == '["real", "fake"]'
    assert (tmp_path / "model.onnx").read_bytes() == before
    monkeypatch.setattr(bundles, "_MAX_WEIGHT_BYTES", 192 * 2 * 4 - 1)
    with pytest.raises(FacesiftError, match="one ONNX file holds"):
        import_onnx(tmp_path)
    (tmp_path / "model.onnx").write_bytes(before[:-9])
    with pytest.raises(FacesiftError, match="as ONNX"):
        import_onnx(tmp_path)
