"""Setting the inside of a face against its surroundings, as a swap's mismatch shows itself."""

import torch
from torch import Tensor, nn

_MIDDLE, _RADIUS = (0.5, 0.53), 0.36  # of the inner patches, in shares of the view


class ReadOut(nn.Module):
    """From patches [N, grid * grid, channels] to one number [N, 1]."""

    regions: Tensor

    def __init__(self, channels: int, grid: int) -> None:
        super().__init__()
        centres = (torch.arange(grid) + 0.5) / grid
        inner = torch.hypot(centres - _MIDDLE[0], centres[:, None] - _MIDDLE[1]) < _RADIUS
        regions = torch.stack([inner, ~inner]).flatten(1).float()
        self.register_buffer("regions", regions / regions.sum(1, keepdim=True), persistent=False)
        self.linear = nn.Linear(2 * channels, 1)
        nn.init.zeros_(self.linear.weight)

    def forward(self, patches: Tensor) -> Tensor:
        evidence: Tensor = self.linear((self.regions @ patches).flatten(1))
        return evidence
