"""GenD's published weights, which are in the layout of transformers' CLIP."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import timm
import torch
from safetensors import SafetensorError
from torch import Tensor

from facesift.core.errors import FacesiftError, one_line
from facesift.inference.bundle import Bundle, Card, hash_file, screening_crop
from facesift_train.export.bundles import probe_crops
from facesift_train.export.from_torch import export_bundle
from facesift_train.models.gend.model import Gend

REPOSITORY, FILE = "yermandy/GenD_CLIP_L_14", "model.safetensors"
REVISION = "891ce014a0308386c4d7d25b3dcf436a22db5504"
SHA256 = "d76f0bdfd74a29fe1b1c1b84a80ac92486993e426878e8c7a3944281fbb96833"

_PUBLISHED = Card(
    name="gend",
    sha256="",
    description="GenD on CLIP ViT-L/14, Yermakov et al., arXiv:2508.06248",
    crop=screening_crop(),
    trained_on=["FaceForensics++, Rössler et al. (2019)", "the pretraining of OpenAI's CLIP"],
    terms="MIT, by GenD's authors. It was trained on FaceForensics++, which is for non-commercial "
    "research only: check that your use is allowed.",
    limits="Its authors found faces with RetinaFace, and facesift does with MTCNN, so their "
    "figures may not hold; measure it on your own videos with `facesift-train evaluate`.",
    training={"imported_from": f"{REPOSITORY}@{REVISION}", "source_sha256": SHA256},
)
_VISION, _HEAD = "feature_extractor.vision_model.", "model.linear."
_HEAD_WIDTH = 64  # in each of OpenAI's CLIP models
# From timm's names to transformers'.
_OUTER = {"norm_pre": "pre_layrnorm", "norm": "post_layernorm"}
_IN_A_BLOCK = {
    "norm1": "layer_norm1",
    "norm2": "layer_norm2",
    "attn.proj": "self_attn.out_proj",
    "mlp.fc1": "mlp.fc1",
    "mlp.fc2": "mlp.fc2",
}


def card_for(sha256: str) -> Card:
    """Weights of GenD's form that are not the published ones get none of their claims."""
    if sha256 == SHA256:
        return _PUBLISHED
    return replace(
        _PUBLISHED,
        description="Weights in GenD's form, not the published ones",
        trained_on=["not stated"],
        terms="as the owner of the weights sets them",
        training={"source_sha256": sha256},
    )


def import_gend(weights: Path, sha256: str, folder: Path, name: str) -> Bundle:
    try:
        if (actual := hash_file(weights)) != sha256:
            raise FacesiftError(
                f"{weights} has the SHA-256 {actual}, not {sha256}; delete it and download it "
                "again, or state the hash of weights of your own with --sha256."
            )
        model = _from_clip(safetensors.torch.load_file(weights))
    except (OSError, SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise FacesiftError(
            f"Cannot read {weights} as GenD on CLIP ({type(error).__name__}: "
            f"{one_line(error)[:200]}); give the {FILE} of {REPOSITORY}."
        ) from error
    return export_bundle(model, replace(card_for(sha256), name=name), probe_crops(), folder)


def _from_clip(tensors: Mapping[str, Tensor]) -> Gend:
    patches = tensors[f"{_VISION}embeddings.patch_embedding.weight"]
    positions = tensors[f"{_VISION}embeddings.position_embedding.weight"]
    width, _, patch, _ = patches.shape
    size = math.isqrt(len(positions) - 1) * patch
    depth = sum(name.endswith(".layer_norm1.weight") for name in tensors)
    state = {
        "patch_embed.proj.weight": patches,
        "pos_embed": positions[None],
        "cls_token": tensors[f"{_VISION}embeddings.class_embedding"][None, None],
    }
    for kind in ("weight", "bias"):
        state |= {f"{to}.{kind}": tensors[f"{_VISION}{it}.{kind}"] for to, it in _OUTER.items()}
        for block in range(depth):
            ours, theirs = f"blocks.{block}", f"{_VISION}encoder.layers.{block}"
            for to, it in _IN_A_BLOCK.items():
                state[f"{ours}.{to}.{kind}"] = tensors[f"{theirs}.{it}.{kind}"]
            state[f"{ours}.attn.qkv.{kind}"] = torch.cat(
                [tensors[f"{theirs}.self_attn.{each}_proj.{kind}"] for each in "qkv"]
            )
    with torch.device("meta"):  # spares drawing 300 million random weights
        vit = timm.create_model(
            "vit_large_patch14_clip_quickgelu_224.openai",
            num_classes=0,
            img_size=size,
            patch_size=patch,
            embed_dim=width,
            depth=depth,
            num_heads=max(1, width // _HEAD_WIDTH),
        )
    vit.load_state_dict(state, assign=True)
    model = Gend(vit, size)
    model.head.load_state_dict({kind: tensors[_HEAD + kind] for kind in ("weight", "bias")})
    return model.float()
