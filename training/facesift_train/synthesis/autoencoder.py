"""A small autoencoder, whose reconstructions have the softness of a generated face."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from facesift_train.synthesis.canvas import Pixels, Rng
from facesift_train.synthesis.faces import RealFace
from facesift_train.synthesis.scenes import Pose, stage

STRIDE = 8
_BATCH = 8
_PATCH = 64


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


def fit_autoencoder(faces: Sequence[RealFace], steps: int, rng: Rng) -> Autoencoder:
    patches = torch.from_numpy(np.stack([_patch(faces, rng) for _ in range(steps)]))
    model = Autoencoder()
    optimiser = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    for _ in range(steps):
        batch = patches[torch.randint(len(patches), (_BATCH,))]
        optimiser.zero_grad()
        functional.l1_loss(model(batch), batch).backward()
        optimiser.step()
        schedule.step()
    return model.eval()


def _patch(faces: Sequence[RealFace], rng: Rng) -> Pixels:
    side = int(rng.integers(96, 224))
    pixels = stage(faces[int(rng.integers(len(faces)))], side, Pose.draw(rng), rng).pixels
    centre = rng.uniform([0.35, 0.45], [0.65, 0.75]) * side
    left, top = np.clip(centre - _PATCH / 2, 0, side - _PATCH).astype(int)
    return pixels[top : top + _PATCH, left : left + _PATCH]


def _down(before: int, after: int) -> list[nn.Module]:
    return [nn.Conv2d(before, after, 4, stride=2, padding=1), nn.LeakyReLU(0.1)]


def _up(before: int, after: int) -> list[nn.Module]:
    return [nn.Conv2d(before, 4 * after, 3, padding=1), nn.LeakyReLU(0.1), nn.PixelShuffle(2)]
