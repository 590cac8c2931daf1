"""Each of a burst's maps, averaged over five regions of the crop. `learn` leans on them."""

import torch
from torch import Tensor, nn

from facesift.evidence.motion.maps import CELLS, CHANNELS

REGIONS = "mouth", "eyes", "cheeks", "forehead", "surroundings"


class Statistics(nn.Module):
    """From [N, CHANNELS, CELLS, CELLS] to [N, CHANNELS * regions]."""

    shares: Tensor
    count = CHANNELS * len(REGIONS)

    def __init__(self) -> None:
        super().__init__()
        y, x = torch.meshgrid([(torch.arange(CELLS) + 0.5) / CELLS] * 2, indexing="ij")
        aside = (x - 0.5).abs()
        regions = torch.stack(
            [
                torch.hypot(aside / 0.14, (y - 0.76) / 0.09) < 1,
                (aside < 0.19) & (y > 0.42) & (y < 0.53),
                (aside < 0.2) & (y > 0.53) & (y < 0.67),
                (aside < 0.17) & (y > 0.24) & (y < 0.38),
                torch.hypot(aside / 0.3, (y - 0.58) / 0.4) > 1,
            ]
        ).flatten(1)
        self.register_buffer("shares", (regions / regions.sum(1, keepdim=True)).T, persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        return (maps.flatten(2) @ self.shares).flatten(1)
