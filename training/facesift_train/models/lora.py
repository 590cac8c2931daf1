"""Low-rank adaptation (Hu et al., 2021): a small learned change to a frozen linear layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Adapted(nn.Module):
    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(rank, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        changed = torch.addmm(self.frozen(rows), functional.linear(rows, self.down), self.up.T)
        return torch.unflatten(changed, 0, x.shape[:-1])


@torch.no_grad()
def merge_adapters(model: nn.Module) -> None:
    """Into plain layers that give the same answers, at the frozen ones' cost."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Adapted):
            layer.frozen.weight += layer.up @ layer.down
            model.set_submodule(name, layer.frozen)
