"""From a configuration to its model."""

from pathlib import Path

from facesift_train.models.cgformer import Cgformer
from facesift_train.models.configs import ModelConfig, MswtConfig
from facesift_train.models.detector import Detector
from facesift_train.models.mswt import Mswt


def build_model(
    config: ModelConfig, *, pretrained: bool = False, weights: Path | None = None
) -> Detector:
    if isinstance(config, MswtConfig):
        return Mswt(config, pretrained=pretrained, weights=weights)
    return Cgformer(config, pretrained=pretrained, weights=weights)
