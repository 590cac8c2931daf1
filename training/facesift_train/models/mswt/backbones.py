"""timm networks, cut into the four stages between which MSWT fuses its wavelet bands."""

from typing import Any

from torch import nn

from facesift.core.errors import FacesiftError


def cut_into_stages(net: Any) -> tuple[nn.ModuleList, list[int]]:
    """Stages that end at strides 4, 8, 16 and 32, and the channels that each puts out."""
    cutters = {"Xception": _cut_xception, "EfficientNet": _cut_efficientnet}
    if type(net).__name__ not in cutters:
        raise FacesiftError(
            f"MSWT cannot use a {type(net).__name__}; set model.backbone to legacy_xception or "
            "one of timm's EfficientNets."
        )
    layers, ends, channels = cutters[type(net).__name__](net)
    bounds = zip([0, *ends], [*ends, len(layers)], strict=True)
    stages = nn.ModuleList(nn.Sequential(*layers[start:end]) for start, end in bounds)
    return stages, [*channels, net.num_features]


def _cut_xception(net: Any) -> tuple[list[nn.Module], list[int], list[int]]:
    # Padded, the stem halves its input exactly, so that every stage lines up with its bands.
    net.conv1.padding = net.conv2.padding = (1, 1)
    names, layers = zip(*net.named_children(), strict=True)
    ends = [names.index(name) + 1 for name in ("block1", "block2", "block11")]
    return list(layers[: names.index("act4") + 1]), ends, [128, 256, 728]


def _cut_efficientnet(net: Any) -> tuple[list[nn.Module], list[int], list[int]]:
    stem = [net.conv_stem, net.bn1]
    taps = [tap for tap in net.feature_info if tap["reduction"] in (4, 8, 16)]
    ends = [len(stem) + tap["stage"] for tap in taps]
    return [*stem, *net.blocks, net.conv_head, net.bn2], ends, [tap["num_chs"] for tap in taps]
