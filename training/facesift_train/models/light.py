"""Bringing every face to one brightness and tint, so that neither is a clue."""

from torch import Tensor

_EVEN_COLOUR = (150.0, 115.0, 100.0)


def evenly_lit(image: Tensor) -> Tensor:
    """Judged by the middle, since the room may be much darker or brighter than the face."""
    edge = image.shape[-1] // 4
    colour = image[..., edge:-edge, edge:-edge].mean(dim=(2, 3), keepdim=True)
    gains = image.new_tensor(_EVEN_COLOUR).view(3, 1, 1) / (colour + 1)
    return (image * gains).clamp(max=255)
