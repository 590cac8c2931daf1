"""The losses on its features."""

import torch
from torch import Tensor


def sphere_losses(directions: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Alignment draws a class together, and uniformity spreads all of these unit vectors out."""
    if len(labels) < 2:
        return directions.new_zeros(()), directions.new_zeros(())
    one, other = torch.triu_indices(len(labels), len(labels), 1, device=labels.device)
    distances = (directions[one] - directions[other]).square().sum(dim=1)
    alike = labels[one] == labels[other]
    alignment = (distances * alike).sum() / alike.sum().clamp(min=1)
    return alignment, (-2 * distances).exp().mean().log()
