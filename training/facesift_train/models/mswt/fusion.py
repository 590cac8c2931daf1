"""MSWT's frequency and spatial feature fusion (FSF) module: section 3.2 of the paper."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

# Table 6: both attentions, either alone, plain self-attention, or the bands with no attention.
Fusion = Literal["fsf", "fsa", "cma", "sa", "dwt"]


class FrequencySpatialFusion(nn.Module):
    def __init__(self, kind: Fusion, channels: int, width: int, heads: int, reduction: int) -> None:
        super().__init__()
        self.kind = kind
        if kind != "sa":
            self.per_band = nn.Sequential(
                nn.Conv2d(9, 3 * (width // 2), 3, stride=2, padding=1, groups=3, bias=False),
                nn.BatchNorm2d(3 * (width // 2)),
                nn.ReLU(),
            )
            self.combine = nn.Conv2d(3 * (width // 2), width, 1)
        if kind != "dwt":
            self.down = nn.Conv2d(channels, width, 1)
        if kind in ("fsf", "fsa", "sa"):
            self.fsa = AttentionBlock(width, heads, reduction)
        if kind in ("fsf", "cma"):
            self.cma = AttentionBlock(width, heads, reduction)
        # Starts at zero, so that the pretrained backbone is unchanged at the first step.
        self.up = nn.Conv2d(2 * width if kind == "fsf" else width, channels, 1, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, features: Tensor, high_bands: Tensor) -> Tensor:
        fused: Tensor = features + self.up(torch.cat(self._outputs(features, high_bands), dim=1))
        return fused

    def _outputs(self, features: Tensor, high_bands: Tensor) -> list[Tensor]:
        if self.kind == "sa":
            f_s = self.down(features)
            return [self.fsa(query=f_s, key=f_s, value=f_s)]
        f_h = self.combine(self.per_band(high_bands))  # Equation 1
        if self.kind == "dwt":
            return [f_h]
        f_s = self.down(features)  # Equation 2
        outputs = []
        if self.kind != "cma":
            outputs.append(self.fsa(query=f_h, key=f_h, value=f_s))  # Equation 3
        if self.kind != "fsa":
            outputs.append(self.cma(query=f_s, key=f_h, value=f_h))  # Equation 4
        return outputs


class AttentionBlock(nn.Module):
    """A pre-norm transformer block on feature maps, whose residual path starts at the query."""

    def __init__(self, width: int, heads: int, reduction: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_query = _Embedding(width, reduction=1)
        self.to_key = _Embedding(width, reduction)
        self.to_value = _Embedding(width, reduction)
        self.project = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        q, k, v = (
            tokens.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for tokens in (self.to_query(query), self.to_key(key), self.to_value(value))
        )
        attended = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        tokens = _tokens(query) + self.project(attended)
        tokens = tokens + self.mlp(tokens)
        maps: Tensor = tokens.unflatten(1, query.shape[2:]).permute(0, 3, 1, 2)
        return maps


class _Embedding(nn.Module):
    """Tokens from a feature map that is first shrunk, as in PVT, to make attention affordable."""

    def __init__(self, width: int, reduction: int) -> None:
        super().__init__()
        self.reduce = (
            nn.Conv2d(width, width, reduction, stride=reduction) if reduction > 1 else nn.Identity()
        )
        self.norm = nn.LayerNorm(width)
        self.linear = nn.Linear(width, width)

    def forward(self, maps: Tensor) -> Tensor:
        tokens: Tensor = self.linear(self.norm(_tokens(self.reduce(maps))))
        return tokens


def _tokens(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1, 2)
