"""Convert facenet-pytorch 2.5.3's three MTCNN nets to the ONNX files that facesift ships."""

from pathlib import Path

import numpy as np
import torch
from facenet_pytorch.models.mtcnn import ONet, PNet, RNet

from facesift.faces.mtcnn import INPUT, WEIGHTS
from facesift.inference import Network
from facesift_train.onnx_graph import write_onnx

CREDIT = "Weights from facenet-pytorch 2.5.3, Copyright (c) 2019 Timothy Esler, MIT licence."


class OnPixels(torch.nn.Module):
    """Takes uint8 RGB [N, H, W, 3], and gives the face's probability instead of both classes'."""

    def __init__(self, net: torch.nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        *geometry, classes = self.net((pixels.float().permute(0, 3, 1, 2) - 127.5) / 128)
        return *geometry, classes[:, 1]


def convert(net: torch.nn.Module, side: int, outputs: list[str], free: list[int]) -> Path:
    path = WEIGHTS / f"{type(net).__name__.lower()}.onnx"
    module = OnPixels(net).eval()
    pixels = torch.randint(256, (2, side, side, 3), dtype=torch.uint8)
    write_onnx(module, pixels, path, INPUT, outputs, free_axes=free, doc=CREDIT)
    for ours, theirs in zip(Network(path, INPUT).run(pixels.numpy()), module(pixels), strict=True):
        np.testing.assert_allclose(ours, theirs.detach().numpy(), atol=1e-5)
    return path


if __name__ == "__main__":
    torch.manual_seed(0)
    print(convert(PNet(), 64, ["offsets", "confidence"], free=[0, 1, 2]))
    print(convert(RNet(), 24, ["offsets", "confidence"], free=[0]))
    print(convert(ONet(), 48, ["offsets", "points", "confidence"], free=[0]))
