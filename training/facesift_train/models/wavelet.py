"""The Haar wavelet transform, as a fixed convolution so that it exports to ONNX."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional

_FILTERS = (
    ((1, 1), (1, 1)),  # LL
    ((1, 1), (-1, -1)),  # LH
    ((1, -1), (1, -1)),  # HL
    ((1, -1), (-1, 1)),  # HH
)


class HaarTransform(nn.Module):
    """RGB to (LL, H) at half the size. H holds the three channels of LH, then HL's, then HH's."""

    weight: Tensor

    def __init__(self) -> None:
        super().__init__()
        weight = torch.einsum("bhw,oi->boihw", torch.tensor(_FILTERS) / 2, torch.eye(3))
        self.register_buffer("weight", weight.flatten(0, 1), persistent=False)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        # The high bands are small differences of large numbers, which half precision loses.
        is_mixed = image.device.type != "meta" and torch.is_autocast_enabled(image.device.type)
        with torch.autocast(image.device.type, enabled=False) if is_mixed else nullcontext():
            bands = functional.conv2d(image, self.weight, stride=2)
        return bands[:, :3], bands[:, 3:]
