"""Three convolutions over a burst's maps, and plain statistics of the same maps beside them."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from facesift.evidence.motion.maps import CELLS, CHANNELS
from facesift.inference.bundle import EMBEDDING, HEATMAP, SCORE
from facesift.inference.inputs import MOTION, Input
from facesift_train.data.samples import FAKE
from facesift_train.models.config import ModelConfig, Positive
from facesift_train.models.detector import FaceModel, Prediction, heat_over_crop, new_mask_head
from facesift_train.models.motion.statistics import Statistics

_FACE = slice(3, 7), slice(2, 6)  # of the last layer's 8 x 8 places
# Flicker speaks for a forgery far more than calm speaks against one: some forgeries are steady,
# and compression or grain hides the flicker of others.
_WEIGHT_OF_CALM = 0.3


@dataclass(frozen=True, kw_only=True)
class MotionConfig(ModelConfig):
    takes: ClassVar[Input] = MOTION
    family: Literal["motion"] = "motion"
    backbone: Literal["three convolutions"] = "three convolutions"
    width: Positive = 48

    def build(self, *, pretrained: bool = False, weights: Path | None = None) -> FaceModel:
        return MotionNet(self.width)


class MotionNet(FaceModel):
    places: Tensor
    takes, outputs = MOTION, (SCORE, HEATMAP, EMBEDDING)

    def __init__(self, width: int) -> None:
        super().__init__()
        # Lips may do what a forehead may not, so it is told where it is looking.
        down, across = torch.meshgrid([torch.linspace(-1, 1, CELLS)] * 2, indexing="ij")
        self.register_buffer("places", torch.stack([down, across.abs()]), persistent=False)
        self.stages = nn.ModuleList(
            [
                _layer(CHANNELS + 2, width, kernel=2, stride=2),
                _layer(width, width, kernel=3, stride=1),
                _layer(width, 2 * width, kernel=3, stride=2),
            ]
        )
        self.local_channels, self.statistics = 4 * width, Statistics()
        self.dropout, self.mask_head = nn.Dropout(0.3), new_mask_head(4 * width)
        self.read_out = nn.Linear(4 * width + self.statistics.count, 1)
        nn.init.zeros_(self.read_out.weight)
        # It passes the evidence on. Only `facesift learn` gives the statistics a weight in it.
        self.head = nn.Linear(self.statistics.count + 1, 2)
        nn.init.zeros_(self.head.weight).requires_grad_(False)[FAKE, -1] = 1

    def forward(self, maps: Tensor) -> Prediction:
        local = torch.cat([maps + 1, self.places.expand(maps.shape[0], -1, -1, -1)], 1)
        for stage in self.stages:
            local = stage(local)
        whole, face = local.mean((2, 3), keepdim=True), local[:, :, *_FACE].mean((2, 3))
        learnt = self.dropout(torch.cat([face, whole.flatten(1)], 1))
        statistics = self.statistics(maps)
        evidence = self.read_out(torch.cat([learnt, statistics], 1))
        embedding = torch.cat([statistics, functional.leaky_relu(evidence, _WEIGHT_OF_CALM)], 1)
        local = torch.cat([local, whole.expand_as(local)], 1)
        logits = self.head(embedding)
        return Prediction(logits, logits[..., None, None], [embedding], local)

    def assess(self, maps: Tensor) -> tuple[Tensor, ...]:
        prediction = self(maps)
        assert self.mask_head
        heat = heat_over_crop(self.mask_head(prediction.local), self.view)
        return prediction.logits.softmax(dim=1)[:, FAKE:], heat, prediction.features[0]


def _layer(inputs: int, outputs: int, *, kernel: int, stride: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())
