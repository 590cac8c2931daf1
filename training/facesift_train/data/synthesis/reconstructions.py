"""Faces as diffusion models' autoencoders draw them. That is slow, so a run makes a stock once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch

from facesift.core.errors import FacesiftError, one_line
from facesift.core.records import Image
from facesift_train.data.synthesis.camera import film
from facesift_train.data.synthesis.canvas import Canvas, Rng, resize, to_bytes
from facesift_train.data.synthesis.faces import RealFace
from facesift_train.data.synthesis.stock import Piece, Stock
from facesift_train.devices import has_bfloat16

AUTOENCODERS = {"stabilityai/sd-vae-ft-mse": 0.7, "stabilityai/sdxl-vae": 0.3}
CREDIT = f"reconstructions by {' and '.join(AUTOENCODERS)}, Stability AI, MIT"
# The smaller, the more a generator has to invent, as the older ones did.
_SIDES = {96: 0.12, 128: 0.28, 160: 0.28, 192: 0.2, 224: 0.12}
_CAMERA_SIDES = (128, 160, 192, 224)


@dataclass(frozen=True)
class Reconstruction:
    real: Canvas
    drawn: Canvas  # at the generator's resolution, which is at most the camera's


class Reconstructions(Sequence[Reconstruction]):
    def __init__(self, stock: Stock) -> None:
        self._stock = stock

    def __len__(self) -> int:
        return len(self._stock)

    def __getitem__(self, number: int) -> Reconstruction:  # type: ignore[override]
        real, drawn, points = map(
            self._stock.piece(number).__getitem__, ("real", "drawn", "points")
        )
        return Reconstruction(
            Canvas(real.astype(np.float32), points),
            Canvas(drawn.astype(np.float32), points * len(drawn) / len(real)),
        )


@contextmanager
def reconstructing(
    faces: Sequence[RealFace], seed: int, device: torch.device
) -> Iterator[Callable[[int, Rng], Piece]]:
    """Gives what fills a stock, and frees the autoencoders afterwards."""
    order = np.random.default_rng(seed).permutation(len(faces))

    def make(number: int, rng: Rng) -> Piece:
        side = int(rng.choice(list(_SIDES), p=list(_SIDES.values())))
        face = faces[order[number % len(faces)]]
        filmed = film(face.at(max(side, int(rng.choice(_CAMERA_SIDES)))), rng)
        real = to_bytes(filmed.pixels)
        drawn = _reconstruct(resize(real, side), device, rng)
        return {"real": real, "drawn": drawn, "points": filmed.points}

    yield make
    _autoencoder.cache_clear()


@torch.no_grad()
def _reconstruct(image: Image, device: torch.device, rng: Rng) -> Image:
    model = _autoencoder(str(rng.choice(list(AUTOENCODERS), p=list(AUTOENCODERS.values()))), device)
    pixels = torch.from_numpy(image[None]).permute(0, 3, 1, 2) / 127.5 - 1
    latents = model.encode(pixels.to(device, model.dtype)).latent_dist.mode()
    # A generator never finds the exact code of a real face.
    noise = torch.from_numpy(rng.standard_normal(latents.shape, np.float32)).to(latents)
    latents = latents + noise * latents.std() * max(0, rng.uniform(-0.2, 0.2))
    drawn = model.decode(latents).sample[0].permute(1, 2, 0).float().cpu().contiguous()
    return to_bytes((drawn.numpy() + 1) * 127.5)


@cache
def _autoencoder(name: str, device: torch.device) -> Any:
    from diffusers import AutoencoderKL  # it takes seconds to import

    try:
        model = AutoencoderKL.from_pretrained(
            name,
            dtype=torch.bfloat16 if has_bfloat16(device) else torch.float32,
            low_cpu_mem_usage=False,
        )
    except OSError as error:
        raise FacesiftError(
            f"Cannot download {name} ({one_line(error)[:200]}); put it in Hugging Face's cache "
            "with `hf download`, and run the same command again."
        ) from error
    return model.to(device, memory_format=torch.channels_last)
