"""A convolutional backbone, with wavelet bands fused in between its stages."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from facesift.core.settings import CROP
from facesift_train.data.samples import FAKE
from facesift_train.models.config import ModelConfig, Positive, View
from facesift_train.models.detector import FaceModel, Prediction, create_net, heat_over_crop
from facesift_train.models.mswt.backbones import cut_into_stages
from facesift_train.models.mswt.fusion import FrequencySpatialFusion, Fusion
from facesift_train.models.mswt.wavelet import HaarTransform
from facesift_train.models.preprocessing import evenly_lit

Triple = tuple[Positive, Positive, Positive]
_LOCAL_STAGE = 2


@dataclass(frozen=True, kw_only=True)
class MswtConfig(ModelConfig):
    family: Literal["mswt"] = "mswt"
    backbone: str = "legacy_xception"
    fusion: Fusion = "fsf"
    levels: Annotated[int, Field(ge=0, le=3)] = 3  # Table 7; 0 is the backbone alone
    widths: Triple = (64, 128, 320)
    heads: Triple = (1, 2, 5)
    reductions: Triple = (8, 4, 2)
    view: View = (0, 0, CROP.size)
    input_size: Annotated[int, Field(ge=64, le=1024, multiple_of=32)] = CROP.size
    even_light: bool = field(default=False, compare=False)  # no weight depends on it

    def __post_init__(self) -> None:
        if any(
            width % heads or width < 2 for width, heads in zip(self.widths, self.heads, strict=True)
        ):
            raise ValueError("each of widths must be a multiple of its heads")
        if any(each << level > self.input_size // 4 for level, each in enumerate(self.reductions)):
            raise ValueError("a reduction is larger than its level's feature map")

    def build(self, *, pretrained: bool = False, weights: Path | None = None) -> FaceModel:
        return Mswt(create_net(self.backbone, pretrained=pretrained, weights=weights), self)


class Mswt(FaceModel):
    def __init__(self, net: Any, config: MswtConfig) -> None:
        super().__init__(net)
        self.config = config
        self.stages, self.channels = cut_into_stages(net)
        self.dwt = HaarTransform()
        levels = zip(
            self.channels[: config.levels],
            config.widths,
            config.heads,
            config.reductions,
            strict=False,
        )
        self.fusions = nn.ModuleList(
            FrequencySpatialFusion(config.fusion, *level) for level in levels
        )
        self.classifier = nn.Conv2d(self.channels[-1], 2, 1)
        self.view, self.local_channels = config.view, self.channels[_LOCAL_STAGE]

    def forward(self, faces: Tensor) -> Prediction:
        low_band = x = self._view(faces)
        features = []
        for level, stage in enumerate(self.stages):
            x = stage(x)
            if level < len(self.fusions):
                low_band, high_bands = self.dwt(low_band)
                x = self.fusions[level](x, high_bands)
            features.append(x)
        # The same as pooling and then classifying, but it keeps the map.
        class_maps = self.classifier(x)
        return Prediction(class_maps.mean(dim=(2, 3)), class_maps, features, features[_LOCAL_STAGE])

    def assess(self, faces: Tensor) -> tuple[Tensor, Tensor]:
        """The heat map is the class activation map, and zero outside the view."""
        prediction = self(faces)
        heat = heat_over_crop(prediction.log_odds_map, self.config.view)
        return prediction.logits.softmax(dim=1)[:, FAKE:], heat

    def _view(self, faces: Tensor) -> Tensor:
        left, top, side = self.config.view
        # The cast comes first: TensorRT takes uint8 as an input and nowhere else.
        image = faces.float()[:, top : top + side, left : left + side].permute(0, 3, 1, 2)
        if side != self.config.input_size:
            image = functional.interpolate(image, self.config.input_size, mode="bilinear")
        return self.normalise(evenly_lit(image) if self.config.even_light else image)
