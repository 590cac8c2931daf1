"""From a configuration to its model."""

from pathlib import Path

from facesift_train.models.cgformer.model import Cgformer
from facesift_train.models.configs import GendConfig, ModelConfig, MswtConfig
from facesift_train.models.detector import Detector, create_net
from facesift_train.models.gend.model import Gend
from facesift_train.models.mswt.model import Mswt


def build_model(
    config: ModelConfig, *, pretrained: bool = False, weights: Path | None = None
) -> Detector:
    if isinstance(config, MswtConfig):
        return Mswt(config, pretrained=pretrained, weights=weights)
    if isinstance(config, GendConfig):
        size = config.input_size
        vit = create_net(config.backbone, pretrained=pretrained, weights=weights, img_size=size)
        return Gend(vit, size)
    return Cgformer(config, pretrained=pretrained, weights=weights)
