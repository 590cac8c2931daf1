"""What a model does to a crop before its network sees it."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from facesift.core.settings import CROP

Filter = Literal["bilinear", "bicubic"]
_EVEN_COLOUR = (150.0, 115.0, 100.0)


def resizing_matrix(size: int, kind: Filter, start: int = 0, length: int = CROP.size) -> Tensor:
    """[CROP.size, size]: a row of the crop times this is its stretch from `start`, as Pillow
    would resize it. ONNX has an antialiased Resize, but TensorRT does not."""
    impulses = torch.eye(CROP.size)[None, None, :, start : start + length]
    return functional.interpolate(impulses, (CROP.size, size), mode=kind, antialias=True)[0, 0]


def evenly_lit(image: Tensor) -> Tensor:
    """Judged by the middle, since the room may be much darker or brighter than the face."""
    edge = image.shape[-1] // 4
    colour = image[..., edge:-edge, edge:-edge].mean(dim=(2, 3), keepdim=True)
    gains = image.new_tensor(_EVEN_COLOUR).view(3, 1, 1) / (colour + 1)
    return (image * gains).clamp(max=255)
