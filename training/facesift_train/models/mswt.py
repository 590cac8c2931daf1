"""MSWT: Liu et al., "Multi-Scale Wavelet Transformer for Face Forgery Detection" (2022)."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from facesift.config import CROP
from facesift_train.models.backbones import build_backbone
from facesift_train.models.fusion import FrequencySpatialFusion
from facesift_train.models.wavelet import HaarTransform

FAKE = 1
_HEATMAP_CELL = 8  # pixels of the crop


@dataclass(frozen=True, kw_only=True)
class MswtConfig:
    """The defaults are the paper's."""

    backbone: str = "legacy_xception"
    widths: tuple[int, ...] = (64, 128, 320)
    heads: tuple[int, ...] = (1, 2, 5)
    reductions: tuple[int, ...] = (8, 4, 2)
    # The square of the crop that the model looks at: left, top and side, in multiples of 8 px.
    view: tuple[int, int, int] = (0, 0, CROP.size)
    input_size: int = CROP.size


class Prediction(NamedTuple):
    logits: Tensor  # [N, 2]: real, fake
    class_maps: Tensor  # [N, 2, h, w] over the view; their spatial mean is the logits
    features: list[Tensor]  # each stage's


class Mswt(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, config: MswtConfig, *, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        backbone = build_backbone(config.backbone, pretrained=pretrained)
        self.channels = backbone.channels
        self.register_buffer("mean", 255 * torch.tensor(backbone.mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(backbone.std).view(3, 1, 1))
        self.stages = nn.ModuleList(backbone.stages)
        self.dwt = HaarTransform()
        levels = zip(
            backbone.channels, config.widths, config.heads, config.reductions, strict=False
        )
        self.fusions = nn.ModuleList(FrequencySpatialFusion(*level) for level in levels)
        self.classifier = nn.Conv2d(backbone.channels[-1], 2, 1)

    def forward(self, faces: Tensor) -> Prediction:
        """`faces` are crops as the pipeline makes them: uint8 RGB, [N, 384, 384, 3]."""
        low_band = x = self._view(faces)
        features = []
        for level, stage in enumerate(self.stages):
            x = stage(x)
            if level < len(self.fusions):
                low_band, high_bands = self.dwt(low_band)
                x = self.fusions[level](x, high_bands)
            features.append(x)
        class_maps = self.classifier(x)
        return Prediction(class_maps.mean(dim=(2, 3)), class_maps, features)

    def heatmap(self, prediction: Prediction) -> Tensor:
        """The class activation map as probabilities over the whole crop; zero outside the view."""
        left, top, side = (pixels // _HEATMAP_CELL for pixels in self.config.view)
        rest = CROP.size // _HEATMAP_CELL - side
        maps = functional.interpolate(prediction.class_maps, (side, side), mode="bilinear")
        return functional.pad(maps.softmax(dim=1)[:, FAKE], (left, rest - left, top, rest - top))

    def _view(self, faces: Tensor) -> Tensor:
        left, top, side = self.config.view
        # The cast comes first: TensorRT takes uint8 as an input and nowhere else.
        image = faces.float()[:, top : top + side, left : left + side].permute(0, 3, 1, 2)
        if side != self.config.input_size:
            image = functional.interpolate(image, self.config.input_size, mode="bilinear")
        return (image - self.mean) / self.std
