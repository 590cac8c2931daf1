"""Pillow's resizing, which published classifiers were trained with, as two matrix products.

ONNX has an antialiased Resize, but TensorRT does not.
"""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from facesift.core.settings import CROP

Filter = Literal["bilinear", "bicubic"]


def resizing_matrix(size: int, kind: Filter, start: int = 0, length: int = CROP.size) -> Tensor:
    """[CROP.size, size]: a row of the crop times this is its stretch from `start`, resized."""
    impulses = torch.eye(CROP.size)[None, None, :, start : start + length]
    return functional.interpolate(impulses, (CROP.size, size), mode=kind, antialias=True)[0, 0]
