"""MSWT: Liu et al., "Multi-Scale Wavelet Transformer for Face Forgery Detection"."""

from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional

from facesift_train.data.samples import FAKE
from facesift_train.models.mswt.backbones import cut_into_stages
from facesift_train.models.configs import MswtConfig
from facesift_train.models.detector import Detector, Prediction, create_net, heat_over_crop
from facesift_train.models.mswt.fusion import FrequencySpatialFusion
from facesift_train.models.light import evenly_lit
from facesift_train.models.mswt.wavelet import HaarTransform

_LOCAL_STAGE = 2


class Mswt(Detector):
    def __init__(
        self, config: MswtConfig, *, pretrained: bool = False, weights: Path | None = None
    ) -> None:
        net = create_net(config.backbone, pretrained=pretrained, weights=weights)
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
