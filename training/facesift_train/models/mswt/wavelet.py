"""The Haar wavelet transform, as a fixed convolution so that it exports to ONNX."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from facesift_train.devices import full_precision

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
        with full_precision(image.device):
            bands = functional.conv2d(image, self.weight, stride=2)
        return bands[:, :3], bands[:, 3:]
