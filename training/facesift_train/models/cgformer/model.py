"""One classifier for the class token and for every patch token."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from facesift.core.errors import FacesiftError
from facesift.core.settings import CROP
from facesift.inference.bundle import EMBEDDING, HEATMAP, SCORE
from facesift_train.data.samples import FAKE
from facesift_train.devices import full_precision
from facesift_train.models.cgformer.read_out import ReadOut
from facesift_train.models.config import Count, ModelConfig, Positive, View
from facesift_train.models.detector import (
    HEATMAP_CELL,
    FaceModel,
    Prediction,
    create_net,
    freeze_all_but_norms,
    heat_over_crop,
    new_mask_head,
)
from facesift_train.models.lora import Adapted
from facesift_train.models.preprocessing import evenly_lit, resizing_matrix


@dataclass(frozen=True, kw_only=True)
class CgformerConfig(ModelConfig):
    family: Literal["cgformer"] = "cgformer"
    backbone: str = "vit_base_patch16_224.augreg_in21k_ft_in1k"
    depth: Positive | None = None  # only the first so many blocks
    lora_rank: Count = 0  # above 0, only adapters and LayerNorms learn
    view: View = (0, 0, CROP.size)
    input_size: Annotated[int, Field(ge=64, le=CROP.size)] = 224
    even_light: bool = field(default=False, compare=False)  # no weight depends on it
    # For stills: ten unscaled views in testing. Otherwise, the whole crop is resized to one.
    ten_crop: bool = False
    shared_head: bool = True
    mask_head: bool = False  # the heat map comes from a head that learns where the forgery lies
    # The blocks, counted from 1, whose patches are also read out directly. That learns far faster.
    read_out: tuple[Positive, ...] = field(default=(), compare=False)

    def build(self, *, pretrained: bool = False, weights: Path | None = None) -> FaceModel:
        size = self.input_size
        vit = create_net(self.backbone, pretrained=pretrained, weights=weights, img_size=size)
        return Cgformer(vit, self)

    def for_data(self, *, whole_stills: bool) -> Self:
        return replace(self, ten_crop=whole_stills)


class Cgformer(FaceModel):
    resizing: Tensor

    def __init__(self, vit: Any, config: CgformerConfig) -> None:
        if not isinstance(vit, VisionTransformer) or not vit.has_class_token:
            raise FacesiftError(f"CGFormer needs a ViT with a class token, not {config.backbone}.")
        if any(config.input_size % side for side in vit.patch_embed.patch_size):
            raise FacesiftError(
                f"{config.backbone} has patches of {vit.patch_embed.patch_size[0]} px; make "
                "model.input_size a multiple of that."
            )
        super().__init__(vit)
        vit.blocks = vit.blocks[: config.depth]
        if max(config.read_out, default=0) > len(vit.blocks):
            raise FacesiftError(f"model.read_out must name blocks from 1 to {len(vit.blocks)}.")
        if config.depth:  # the last norm was trained for another block
            vit.norm = nn.LayerNorm(vit.embed_dim, eps=1e-6)
        if config.lora_rank:
            _adapt(vit, config.lora_rank)
        self.config = config
        self.vit: Any = vit
        self.view, self.local_channels = config.view, vit.embed_dim * (len(config.read_out) or 1)
        self.head = nn.Linear(vit.embed_dim, 2)
        self.patch_head = None if config.shared_head else nn.Linear(vit.embed_dim, 2)
        self.mask_head = new_mask_head(self.local_channels) if config.mask_head else None
        if config.lora_rank:  # noise from a new head would wear down what the backbone knows
            nn.init.zeros_(self.head.weight)
        if config.read_out:
            self.read_out = ReadOut(self.local_channels, vit.patch_embed.grid_size[0])
            self.head.weight.data[:, -1] = torch.tensor([-0.5, 0.5])  # it starts as the log-odds
        self.keeps_snapshots, self.takes_whole_stills = bool(config.lora_rank), config.ten_crop
        if config.ten_crop:
            self.training_side = config.input_size
        else:
            self.outputs = (SCORE, HEATMAP, EMBEDDING)
        side = config.view[2]
        resizing = resizing_matrix(config.input_size, "bicubic", 0, side)[:side]
        self.register_buffer("resizing", resizing, persistent=False)

    @property
    def stages(self) -> nn.ModuleList:  # type: ignore[override]
        return nn.ModuleList(self.vit.blocks)

    def inherit(self, earlier: FaceModel) -> None:
        """If that had another read-out or none, this one's starts anew, and its mask head too."""
        weights = earlier.state_dict()
        if isinstance(earlier, Cgformer) and earlier.config.read_out != self.config.read_out:
            own = self.state_dict()
            weights["head.weight"][:, -1] = own["head.weight"][:, -1]
            weights = {
                k: (own if k.startswith(("read_out", "mask_head")) else weights)[k] for k in own
            }
        self.load_state_dict(weights)

    def forward(self, faces: Tensor) -> Prediction:
        image, blocks = self.normalise(self._view(faces)), [at - 1 for at in self.config.read_out]
        # Equations 1 to 5
        tokens, tapped = self.vit.forward_intermediates(image, blocks or 1, output_fmt="NLC")
        f_c, f_p = tokens[:, 0], tokens[:, self.vit.num_prefix_tokens :]
        local = f_p
        if blocks:  # the read-out takes the place of the class token's last feature
            local = torch.cat([functional.layer_norm(each, each.shape[2:]) for each in tapped], 2)
            f_c = torch.cat([f_c[:, :-1], self.read_out(local)], 1)
            f_p = functional.pad(f_p[..., :-1], (0, 1))
        g_c, g_p = self.head(f_c), (self.patch_head or self.head)(f_p)
        grid = self.vit.patch_embed.grid_size
        class_maps, local = (each.transpose(1, 2).unflatten(2, grid) for each in (g_p, local))
        return Prediction(g_c, class_maps, [f_c], local)

    def assess(self, faces: Tensor) -> tuple[Tensor, ...]:
        """With ten crops, the heat map is the central one's."""
        if not self.config.ten_crop:
            prediction = self(faces)
            odds = self.mask_head(prediction.local) if self.mask_head else prediction.log_odds_map
            is_whole = self.view[2] == CROP.size
            heat = odds.sigmoid()[:, 0] if is_whole else heat_over_crop(odds, self.view)
            return prediction.logits.softmax(dim=1)[:, FAKE:], heat, prediction.features[0]
        prediction = self(ten_crops(faces.float(), self.config.input_size).flatten(0, 1))
        scores = prediction.logits.softmax(dim=1)[:, FAKE:].unflatten(0, (-1, 10)).mean(dim=1)
        central = prediction.class_maps.softmax(dim=1)[::10, FAKE:]
        side = self.config.input_size // HEATMAP_CELL
        margin = (CROP.size // HEATMAP_CELL - side) // 2
        return scores, functional.pad(functional.interpolate(central, side)[:, 0], [margin] * 4)

    def _view(self, faces: Tensor) -> Tensor:
        # The cast comes first: TensorRT takes uint8 as an input and nowhere else.
        image = faces.float().permute(0, 3, 1, 2)
        left, top, side = self.view
        if side < CROP.size:
            with full_precision(faces.device):
                image = image[..., top : top + side, left : left + side]
                image = self.resizing.T @ (image @ self.resizing)
        elif not self.config.ten_crop:
            image = functional.interpolate(image, self.config.input_size, mode="bilinear")
        return evenly_lit(image) if self.config.even_light else image


def _adapt(vit: Any, rank: int) -> None:
    freeze_all_but_norms(vit)
    for block in vit.blocks:
        # One adapter serves queries, keys and values.
        block.attn.qkv = Adapted(block.attn.qkv, 2 * rank)
        block.attn.proj = Adapted(block.attn.proj, rank)


def ten_crops(images: Tensor, side: int) -> Tensor:
    """[N, H, W, 3] to [N, 10, side, side, 3]: the centre, the four corners, and their mirrors."""
    down, across = images.shape[1] - side, images.shape[2] - side
    corners = [(down // 2, across // 2), (0, 0), (0, across), (down, 0), (down, across)]
    five = torch.stack([images[:, y : y + side, x : x + side] for y, x in corners], dim=1)
    return torch.cat([five, five.flip(3)], dim=1)
