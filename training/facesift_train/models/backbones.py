"""timm networks, cut into the four stages between which MSWT fuses its wavelet bands."""

from dataclasses import dataclass
from typing import Any

import timm
from torch import nn

from facesift.errors import FacesiftError


@dataclass(frozen=True, kw_only=True)
class Backbone:
    stages: list[nn.Module]  # ending at strides 4, 8, 16 and 32
    channels: list[int]
    mean: tuple[float, ...]
    std: tuple[float, ...]


def build_backbone(name: str, *, pretrained: bool) -> Backbone:
    if not timm.is_model(name):
        raise FacesiftError(f"timm has no model named {name!r}; try efficientnet_b0.ra_in1k.")
    net: Any = timm.create_model(name, pretrained=pretrained, num_classes=0)
    cutters = {"Xception": _cut_xception, "EfficientNet": _cut_efficientnet}
    if type(net).__name__ not in cutters:
        raise FacesiftError(
            f"MSWT cannot use {name!r}; choose legacy_xception or one of timm's EfficientNets."
        )
    stages, channels = cutters[type(net).__name__](net)
    return Backbone(
        stages=[nn.Sequential(*layers) for layers in stages],
        channels=[*channels, net.num_features],
        mean=net.pretrained_cfg["mean"],
        std=net.pretrained_cfg["std"],
    )


def _cut_xception(net: Any) -> tuple[list[list[nn.Module]], list[int]]:
    # Padded, the stem halves its input exactly, so that every stage lines up with its bands.
    net.conv1.padding = net.conv2.padding = (1, 1)
    names, layers = zip(*net.named_children(), strict=True)
    ends = [names.index(name) + 1 for name in ("block1", "block2", "block11", "act4")]
    return _cut(list(layers), ends), [128, 256, 728]


def _cut_efficientnet(net: Any) -> tuple[list[list[nn.Module]], list[int]]:
    stem = [net.conv_stem, net.bn1]
    layers = [*stem, *net.blocks, net.conv_head, net.bn2]
    taps = [tap for tap in net.feature_info if tap["reduction"] in (4, 8, 16)]
    ends = [len(stem) + tap["stage"] for tap in taps]
    return _cut(layers, [*ends, len(layers)]), [tap["num_chs"] for tap in taps]


def _cut(layers: list[nn.Module], ends: list[int]) -> list[list[nn.Module]]:
    return [layers[start:end] for start, end in zip([0, *ends], ends, strict=False)]
