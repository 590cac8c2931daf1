"""A pretrained transformer in which only the LayerNorms learn, so that it forgets little."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from facesift.core.errors import FacesiftError
from facesift.inference.bundle import SCORE
from facesift_train.data.samples import FAKE
from facesift_train.devices import full_precision
from facesift_train.models.config import ModelConfig
from facesift_train.models.detector import FaceModel, Prediction, create_net, freeze_all_but_norms
from facesift_train.models.preprocessing import resizing_matrix


@dataclass(frozen=True, kw_only=True)
class GendConfig(ModelConfig):
    family: Literal["gend"] = "gend"
    backbone: str = "vit_large_patch14_clip_quickgelu_224.openai"
    input_size: Annotated[int, Field(ge=32, le=1024)] = 224

    def build(self, *, pretrained: bool = False, weights: Path | None = None) -> FaceModel:
        size = self.input_size
        vit = create_net(self.backbone, pretrained=pretrained, weights=weights, img_size=size)
        return Gend(vit, size)


class Gend(FaceModel):
    resizing: Tensor
    outputs = (SCORE,)

    def __init__(self, vit: Any, input_size: int) -> None:
        super().__init__(vit)
        has_norms = any(isinstance(part, nn.LayerNorm) for part in vit.modules())
        if not has_norms or not hasattr(vit, "blocks"):
            raise FacesiftError("GenD needs a ViT with LayerNorms; correct model.backbone.")
        self.vit = vit
        freeze_all_but_norms(vit)
        self.head = nn.Linear(vit.num_features, 2)
        self.register_buffer("resizing", resizing_matrix(input_size, "bicubic"), persistent=False)

    @property
    def stages(self) -> nn.ModuleList:  # type: ignore[override]
        return nn.ModuleList(self.vit.blocks)

    def forward(self, faces: Tensor) -> Prediction:
        # In half precision, resizing would be off by whole grey levels.
        with full_precision(faces.device):
            image = self.resizing.T @ (faces.float().permute(0, 3, 1, 2) @ self.resizing)
        direction = functional.normalize(self.vit(self.normalise(image.clamp(0, 255))).float())
        logits = self.head(direction)
        return Prediction(logits, logits[..., None, None], [direction])

    def assess(self, faces: Tensor) -> tuple[Tensor, ...]:
        return (self(faces).logits.softmax(dim=1)[:, FAKE:],)
