"""Convert facenet-pytorch 2.5.3's three MTCNN nets to the ONNX files that facesift ships.

The nets are rewritten to give the same numbers sooner. ONNX Runtime is fast at convolution, ReLU,
addition and pooling on channels in blocks of eight, and PReLU makes it leave that layout.
"""

from pathlib import Path

import numpy as np
import torch
from facenet_pytorch.models.mtcnn import ONet, PNet, RNet
from torch import nn
from torch.nn import functional

from facesift.faces.mtcnn import INPUT, WEIGHTS
from facesift.inference.runtime import Network
from facesift_train.export.onnx_writer import write_onnx

CREDIT = "Weights from facenet-pytorch 2.5.3, Copyright (c) 2019 Timothy Esler, MIT licence."
BLOCK = 8


def convolution(weight: torch.Tensor, bias: torch.Tensor | None = None, groups: int = 1):
    outputs, inputs, *kernel = weight.shape
    layer = nn.Conv2d(inputs * groups, outputs, kernel, groups=groups, bias=bias is not None)
    layer.load_state_dict({"weight": weight} | ({} if bias is None else {"bias": bias}))
    return layer


def in_blocks(tensor: torch.Tensor, *axes: int) -> torch.Tensor:
    """With zeros added until these axes are whole blocks."""
    padding = [-size % BLOCK * (axis in axes) for axis, size in enumerate(tensor.shape)]
    return functional.pad(tensor, [side for after in padding[::-1] for side in (0, after)])


class Rectifier(nn.Module):
    """PReLU, as x + (1 - slope) relu(-x)."""

    def __init__(self, slopes: torch.Tensor) -> None:
        super().__init__()
        slopes = in_blocks(slopes, 0).reshape(-1, 1, 1, 1)
        self.negate = convolution(-torch.ones_like(slopes), groups=len(slopes))
        self.scale = convolution(1 - slopes, groups=len(slopes))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.scale(self.negate(x).relu()) + x


class PooledFirst(nn.Module):
    """The first convolution, PReLU and pooling, with PReLU last, on a quarter of the values.

    A PReLU that never falls commutes with pooling. One of negative slope is max(x, slope x), so
    slope x gets a channel of its own, and the larger of the two is taken after pooling.
    """

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        slopes = net.prelu1.weight
        falls = slopes < 0
        # Normalising the pixels, (x - 127.5) / 128, is folded in.
        weight = net.conv1.weight / 128
        bias = net.conv1.bias - 127.5 * weight.sum((1, 2, 3))
        mix = in_blocks(torch.cat([torch.eye(len(slopes)), slopes.diag()[falls]]), 0)
        self.conv = convolution(torch.tensordot(mix, weight, 1), mix @ bias)
        self.pool = net.pool1
        own = torch.eye(len(slopes), len(mix))
        sloped = own * slopes[:, None]
        sloped[falls] = torch.eye(len(mix))[len(slopes) :][: falls.sum()]
        # max(x, y) is x + relu(y - x). Above a slope of 1, PReLU is the minimum instead.
        signs = torch.where(slopes > 1, -1.0, 1.0)[:, None]
        self.own = convolution(in_blocks(own * signs, 0)[..., None, None])
        self.excess = convolution(in_blocks((sloped - own) * signs, 0)[..., None, None])
        self.signs = signs[..., None]  # left on the output, for the next layer to undo

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        pooled = self.pool(self.conv(pixels.permute(0, 3, 1, 2).float()))
        return self.own(pooled) + self.excess(pooled).relu()


class Rewritten(nn.Module):
    """Takes uint8 RGB [N, H, W, 3], and gives the face's probability instead of both classes'."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        first = PooledFirst(net)
        second = convolution(in_blocks(net.conv2.weight * first.signs, 1), net.conv2.bias)
        layers = list(net.children())[4:]
        count = 3 if isinstance(net, ONet) else 2
        softmax = next(place for place, each in enumerate(layers) if isinstance(each, nn.Softmax))
        body, classes, geometry = layers[: softmax - 1], layers[softmax - 1], layers[1 - count :]
        self.layers = nn.Sequential(first, second)
        flat = False
        for layer in body:
            if isinstance(layer, nn.Linear):
                layer, flat = nn.Sequential(nn.Flatten(), channels_first(layer)), True
            is_slow = isinstance(layer, nn.PReLU) and not flat
            self.layers.append(Rectifier(layer.weight) if is_slow else layer)
        # One layer gives every output. The softmax of two classes is a sigmoid of their difference.
        weight = torch.cat([*(each.weight for each in geometry), classes.weight.diff(dim=0)])
        bias = torch.cat([*(each.bias for each in geometry), classes.bias.diff()])
        self.layers.append(dense(weight, bias) if flat else convolution(weight, bias))
        self.widths = [len(each.bias) for each in geometry] + [1]

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        *geometry, odds = self.layers(pixels).split(self.widths, dim=1)
        return *geometry, odds.squeeze(1).sigmoid()


def dense(weight: torch.Tensor, bias: torch.Tensor) -> nn.Linear:
    layer = nn.Linear(*weight.shape[::-1])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


def channels_first(layer: nn.Linear) -> nn.Linear:
    """The original flattens a 3 x 3 map by width, height and channel, which takes a transpose."""
    weight = layer.weight.unflatten(1, (3, 3, -1)).permute(0, 3, 2, 1).flatten(1)
    return dense(weight, layer.bias)


@torch.no_grad()
def convert(net: nn.Module, side: int, outputs: list[str], free: list[int]) -> Path:
    path = WEIGHTS / f"{type(net).__name__.lower()}.onnx"
    pixels = torch.randint(256, (2, side, side, 3), dtype=torch.uint8)
    write_onnx(Rewritten(net).eval(), pixels, path, INPUT, outputs, free_axes=free, doc=CREDIT)
    *geometry, classes = net((pixels.permute(0, 3, 1, 2) - 127.5) / 128)
    found = Network(path, INPUT).run(pixels.numpy())
    for ours, theirs in zip(found, [*geometry, classes[:, 1]], strict=True):
        np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-5)
    return path


if __name__ == "__main__":
    torch.manual_seed(0)
    print(convert(PNet(), 64, ["offsets", "confidence"], free=[0, 1, 2]))
    print(convert(RNet(), 24, ["offsets", "confidence"], free=[0]))
    print(convert(ONet(), 48, ["offsets", "points", "confidence"], free=[0]))
