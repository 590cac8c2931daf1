"""CGFormer: a ViT that labels its class token and every patch token with one classifier."""

from pathlib import Path

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from facesift.config import CROP
from facesift.errors import FacesiftError
from facesift_train.datasets.samples import FAKE
from facesift_train.models.configs import CgformerConfig
from facesift_train.models.detector import HEATMAP_CELL, Detector, Prediction, create_net


class Cgformer(Detector):
    def __init__(
        self, config: CgformerConfig, *, pretrained: bool = False, weights: Path | None = None
    ) -> None:
        vit = create_net(
            config.backbone, pretrained=pretrained, weights=weights, img_size=config.input_size
        )
        if not isinstance(vit, VisionTransformer) or not vit.has_class_token:
            raise FacesiftError(f"CGFormer needs a ViT with a class token, not {config.backbone}.")
        super().__init__(vit)
        self.config, self.vit = config, vit
        self.head = nn.Linear(vit.embed_dim, 2)
        self.patch_head = None if config.shared_head else nn.Linear(vit.embed_dim, 2)
        if config.ten_crop:
            self.training_side = config.input_size

    @property
    def stages(self) -> nn.ModuleList:  # type: ignore[override]
        return nn.ModuleList(self.vit.blocks)

    def forward(self, faces: Tensor) -> Prediction:
        image = faces.float().permute(0, 3, 1, 2)
        if not self.config.ten_crop:
            image = functional.interpolate(image, self.config.input_size, mode="bilinear")
        tokens = self.vit.forward_features(self.normalise(image))  # Equations 1 to 5
        f_c, f_p = tokens[:, 0], tokens[:, self.vit.num_prefix_tokens :]
        g_c, g_p = self.head(f_c), (self.patch_head or self.head)(f_p)
        class_maps = g_p.transpose(1, 2).unflatten(2, self.vit.patch_embed.grid_size)
        return Prediction(g_c, class_maps, [])

    def assess(self, faces: Tensor) -> tuple[Tensor, Tensor]:
        """The heat map is the patch tokens' scores; with ten crops, the central one's."""
        if not self.config.ten_crop:
            prediction = self(faces)
            heat = prediction.class_maps.softmax(dim=1)[:, FAKE]
            return prediction.logits.softmax(dim=1)[:, FAKE:], heat
        prediction = self(ten_crops(faces.float(), self.config.input_size).flatten(0, 1))
        scores = prediction.logits.softmax(dim=1)[:, FAKE:].unflatten(0, (-1, 10)).mean(dim=1)
        central = prediction.class_maps.softmax(dim=1)[::10, FAKE:]
        side = self.config.input_size // HEATMAP_CELL
        margin = (CROP.size // HEATMAP_CELL - side) // 2
        return scores, functional.pad(functional.interpolate(central, side)[:, 0], [margin] * 4)


def ten_crops(images: Tensor, side: int) -> Tensor:
    """[N, H, W, 3] to [N, 10, side, side, 3]: the centre, the four corners, and their mirrors."""
    down, across = images.shape[1] - side, images.shape[2] - side
    corners = [(down // 2, across // 2), (0, 0), (0, across), (down, 0), (down, across)]
    five = torch.stack([images[:, y : y + side, x : x + side] for y, x in corners], dim=1)
    return torch.cat([five, five.flip(3)], dim=1)
