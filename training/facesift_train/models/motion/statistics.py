"""Plain statistics of a burst: each of its maps averaged over five regions, and its flicker."""

import torch
from torch import Tensor, nn

from facesift.evidence.motion.maps import CELLS, CHANGE, CHANGE_OF_CHANGE, CHANNELS, COLOUR_CHANGE

_MOUTH, _EYES, _CHEEKS, _FOREHEAD, _SURROUNDINGS = _REGIONS = range(5)
# A camera's noise is fine and grey. A generator's errors are coarse, and tinted.
_COARSE = [CHANGE.stop - 1, COLOUR_CHANGE.stop - 1, CHANGE_OF_CHANGE.stop - 1]
_FINE = [CHANGE.start, CHANGE_OF_CHANGE.start, CHANGE.start + 1, CHANGE_OF_CHANGE.start + 1]
_USUAL_FLICKER = -0.52, -0.30  # of the mouth and above it, in the real half of the twins


class Statistics(nn.Module):
    """From [N, CHANNELS, CELLS, CELLS] to [N, count]. The last is the flicker."""

    shares: Tensor
    contrasts: Tensor
    usual: Tensor
    count = CHANNELS * len(_REGIONS) + 1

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
        contrasts = torch.zeros(CHANNELS, len(_REGIONS), 2)
        # Speech itself is in the middle bands, so the mouth goes by the outermost.
        contrasts[_COARSE[:2], _MOUTH, 0], contrasts[_FINE[:2], _MOUTH, 0] = 1 / 2, -1 / 2
        for region in (_EYES, _CHEEKS):
            contrasts[_COARSE, region, 1], contrasts[_FINE, region, 1] = 1 / 6, -1 / 8
        self.register_buffer("contrasts", contrasts.flatten(0, 1), persistent=False)
        self.register_buffer("usual", torch.tensor(_USUAL_FLICKER), persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        means = (maps.flatten(2) @ self.shares).flatten(1)
        mouth, above = (means @ self.contrasts - self.usual).chunk(2, dim=1)
        return torch.cat([means, torch.maximum(mouth, above)], 1)
