"""A small autoencoder, whose reconstructions have the softness of a generated face."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from facesift_train.starter.canvas import Pixels

STRIDE = 8
_BATCH = 8


class Autoencoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *_down(3, 24), *_down(24, 48), *_down(48, 64), nn.Conv2d(64, 12, 1),
            *_up(12, 48), *_up(48, 24), *_up(24, 12), nn.Conv2d(12, 3, 3, padding=1),
        )  # fmt: skip

    def forward(self, pixels: Tensor) -> Tensor:
        """[N, side, side, 3] from 0 to 255, for any side that is a multiple of STRIDE."""
        mean = pixels.mean(dim=(1, 2), keepdim=True)
        spread = pixels.std(dim=(1, 2, 3), keepdim=True) + 1
        rebuilt: Tensor = self.layers(((pixels - mean) / spread).permute(0, 3, 1, 2))
        return rebuilt.permute(0, 2, 3, 1) * spread + mean

    @torch.no_grad()
    def reconstruct(self, pixels: Pixels) -> Pixels:
        rebuilt: Pixels = self(torch.from_numpy(pixels)[None])[0].contiguous().numpy()
        return rebuilt


def fit_autoencoder(draw_face: Callable[[], Pixels], steps: int) -> Autoencoder:
    faces = torch.from_numpy(np.stack([draw_face() for _ in range(max(steps, _BATCH))]))
    model = Autoencoder()
    optimiser = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    for _ in range(steps):
        batch = faces[torch.randint(len(faces), (_BATCH,))]
        optimiser.zero_grad()
        functional.l1_loss(model(batch), batch).backward()
        optimiser.step()
        schedule.step()
    return model.eval()


def _down(before: int, after: int) -> list[nn.Module]:
    return [nn.Conv2d(before, after, 4, stride=2, padding=1), nn.LeakyReLU(0.1)]


def _up(before: int, after: int) -> list[nn.Module]:
    return [nn.Conv2d(before, 4 * after, 3, padding=1), nn.LeakyReLU(0.1), nn.PixelShuffle(2)]
