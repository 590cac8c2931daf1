"""What training, evaluation and export need of a model."""

from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn

from facesift.config import CROP
from facesift.errors import FacesiftError, one_line

HEATMAP_CELL = 8  # pixels of the crop


class Prediction(NamedTuple):
    logits: Tensor  # [N, 2]: real, fake
    class_maps: Tensor  # [N, 2, h, w]: the same for each place in the model's view
    features: list[Tensor]  # MSWT's stages', or GenD's one unit vector


class Detector(nn.Module):
    """Takes pictures as the pipeline makes them, uint8 RGB [N, H, W, 3], and does the rest."""

    mean: Tensor
    std: Tensor
    stages: nn.ModuleList
    has_heatmap = True
    training_side = CROP.size  # of the random square that it is shown of a whole still

    def __init__(self, net: Any) -> None:
        super().__init__()
        for name in ("mean", "std"):
            self.register_buffer(name, 255 * torch.tensor(net.pretrained_cfg[name]).view(3, 1, 1))

    def normalise(self, image: Tensor) -> Tensor:
        return (image - self.mean) / self.std

    def assess(self, faces: Tensor) -> tuple[Tensor, ...]:
        """A bundle's outputs: scores [N, 1], and any heat maps [N, H, W] over the whole crop."""
        raise NotImplementedError


def create_net(name: str, *, pretrained: bool, weights: Path | None = None, **options: Any) -> Any:
    """A timm network without its classifier. `weights` is a local file, in place of a download."""
    if not timm.is_model(name):
        raise FacesiftError(f"timm has no model named {name!r}; correct model.backbone.")
    overlay = {"file": str(weights), "custom_load": weights.suffix == ".npz"} if weights else None
    try:
        return timm.create_model(
            name, pretrained or bool(weights), None, overlay, num_classes=0, **options
        )
    except Exception as error:  # from the network, the hub, or any of several file formats
        cause = one_line(error)[:200]
        raise FacesiftError(
            f"Cannot build {name} with its weights ({cause}); check its name, or download the "
            "weights and add --set backbone_weights=FILE."
        ) from error
