"""What training, evaluation and export need of a model."""

from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from facesift.core.errors import FacesiftError, one_line
from facesift.core.settings import CROP
from facesift.inference.bundle import HEATMAP, SCORE
from facesift.inference.inputs import FACES
from facesift_train.data.samples import FAKE, REAL

HEATMAP_CELL = 8  # pixels of the crop


class Prediction(NamedTuple):
    logits: Tensor  # [N, 2]: real, fake
    class_maps: Tensor  # [N, 2, h, w]: the same for each place in the model's view
    features: list[Tensor]  # whatever the family's own loss or outputs need
    local: Tensor | None = None  # [N, local_channels, h, w]: what it knows of each place

    @property
    def log_odds_map(self) -> Tensor:
        return self.class_maps[:, FAKE:] - self.class_maps[:, REAL:FAKE]


class FaceModel(nn.Module):
    """Takes its input as the pipeline makes it, such as uint8 RGB faces, and does the rest."""

    mean: Tensor
    std: Tensor
    stages: nn.ModuleList
    takes = FACES
    outputs: tuple[str, ...] = (SCORE, HEATMAP)  # of its bundle
    view = (0, 0, CROP.size)  # the square of the crop that it sees: left, top and side
    local_channels = 0
    training_side = CROP.size  # of the random square that it is shown of a whole still
    takes_whole_stills = False  # in testing; otherwise it is shown their middle
    keeps_snapshots = False  # if so little of it learns that every checkpoint's can be kept

    def __init__(self, net: Any = None) -> None:
        """`net` is its backbone, if that is one of timm's."""
        super().__init__()
        self.mask_head: nn.Conv2d | None = None  # if its heat map needs one
        for name in ("mean", "std") if net else ():
            self.register_buffer(name, 255 * torch.tensor(net.pretrained_cfg[name]).view(3, 1, 1))

    def normalise(self, image: Tensor) -> Tensor:
        return (image - self.mean) / self.std

    def inherit(self, earlier: "FaceModel") -> None:
        """Takes the weights of a model whose config is equal to its own."""
        self.load_state_dict(earlier.state_dict())

    def assess(self, faces: Tensor) -> tuple[Tensor, ...]:
        """`outputs`: scores [N, 1], heat maps [N, H, W] over the crop, and embeddings [N, D]."""
        raise NotImplementedError


def freeze_all_but_norms(net: nn.Module) -> None:
    net.requires_grad_(False)
    for part in net.modules():
        if isinstance(part, nn.LayerNorm):
            part.requires_grad_(True)


def new_mask_head(channels: int) -> nn.Conv2d:
    """The log-odds that each place is forged."""
    head = nn.Conv2d(channels, 1, 1)
    nn.init.zeros_(head.weight)
    return head


def heat_over_crop(log_odds: Tensor, view: tuple[int, int, int]) -> Tensor:
    """From [N, 1, h, w] over the view. It is zero outside."""
    left, top, side = (pixels // HEATMAP_CELL for pixels in view)
    rest = CROP.size // HEATMAP_CELL - side
    heat = functional.interpolate(log_odds, (side, side), mode="bilinear").sigmoid()[:, 0]
    return functional.pad(heat, (left, rest - left, top, rest - top))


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
