"""TwinD's published weights: timm's PE-Core-L, shown a smaller picture than it was made for."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
import timm
from safetensors import SafetensorError
from timm.layers.pos_embed import resample_abs_pos_embed
from torch import Tensor

from facesift.core.errors import FacesiftError, one_line
from facesift.inference.bundle import Bundle, Card, hash_file, screening_crop
from facesift_train.export.importers.conventions import Preprocessing, Reading
from facesift_train.export.importers.timm_model import import_timm

REPOSITORY, FILE = "yermandy/TwinD", "TwinD.safetensors"
TERMS = (
    "CC BY-NC 4.0, by TwinD's authors: for non-commercial use only, as are the datasets that it "
    "was trained on."
)

_CARD = Card(
    name="twind",
    sha256="",
    description="TwinD on PE-Core-L, github.com/yermandy/TwinD",
    crop=screening_crop(),
    trained_on=[
        "FaceForensics++, Rössler et al. (2019)",
        "Casual Conversations v2, Meta",
        "the pretraining of Meta's Perception Encoder",
    ],
    terms=TERMS,
    limits="Its authors found faces with SCRFD, and facesift does with MTCNN, so their figures "
    "may not hold; measure it on your own videos with `facesift-train evaluate`.",
)
_PREPROCESSING = Preprocessing(size=224, mean=(0.5,), std=(0.5,), resize="bicubic")
_HEAD_WIDTH = 64


def import_twind(weights: Path, folder: Path, name: str) -> Bundle:
    try:
        net = _classifier(safetensors.torch.load_file(weights))
    except (OSError, SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise FacesiftError(
            f"Cannot read {weights} as TwinD ({type(error).__name__}: {one_line(error)[:200]}); "
            f"give the {FILE} of {REPOSITORY}."
        ) from error
    card = replace(_CARD, name=name, training={"source_sha256": hash_file(weights)})
    return import_timm(net, _PREPROCESSING, Reading(fake_class=1), card, folder)


def _classifier(tensors: Mapping[str, Tensor]) -> Any:
    state = {name.removeprefix("backbone."): tensor.float() for name, tensor in tensors.items()}
    width, _, patch, _ = state["patch_embed.proj.weight"].shape
    made_for = math.isqrt(state["pos_embed"].shape[1] - 1)
    # Its authors resample the positions in every pass, by an operator that TensorRT lacks.
    state["pos_embed"] = resample_abs_pos_embed(
        state["pos_embed"], [_PREPROCESSING.size // patch] * 2, [made_for] * 2
    )
    net = timm.create_model(
        "vit_pe_core_large_patch14_336",
        num_classes=2,
        img_size=_PREPROCESSING.size,
        patch_size=patch,
        embed_dim=width,
        depth=sum(name.endswith(".norm1.weight") for name in state),
        num_heads=max(1, width // _HEAD_WIDTH),
    )
    net.load_state_dict(state, assign=True)
    return net.eval()
