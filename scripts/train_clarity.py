"""Train faces/weights/clarity.onnx, which names a face's flaws: about ten CPU minutes."""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import nn

from facesift.core.settings import Settings
from facesift.core.spreadsheets import rows
from facesift.faces.clarity import NET, NET_FLAWS, NET_SIDE, VIEW
from facesift.faces.extraction import FaceExtractor
from facesift.faces.mtcnn import INPUT
from facesift.media.reader import open_video
from facesift_train.data.synthesis.flaws import flawed
from facesift_train.export.onnx_writer import write_onnx

PORTRAITS, EXAMPLES, STEPS, BATCH = 2500, 30_000, 4500, 48
CHILDREN = ("0-2", "3-9", "10-19")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        widths, layers = [3, 16, 32, 48, 48, 64], []
        for before, after, stride in zip(widths, widths[1:], [2, 2, 2, 1, 2], strict=False):
            layers += [nn.Conv2d(before, after, 3, stride, 1), nn.BatchNorm2d(after), nn.ReLU()]
        self.body, self.head = nn.Sequential(*layers), nn.Linear(128, len(NET_FLAWS) + 1)

    def forward(self, pixels):
        planes = pixels.float().permute(0, 3, 1, 2)
        maps = self.body(planes / (planes.mean((1, 2, 3), keepdim=True) + 16) - 1)
        return self.head(torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], 1))


def views(paths, settings):
    extractor = FaceExtractor(settings)
    for path in paths:
        with open_video(path) as video:
            yield from (crop[VIEW] for seen in extractor.extract(video) for crop in seen.crops[:1])


def examples(fairface, folders, rng):
    """Half are of FairFace, for its many people, and half of the sharper sources."""
    table = islice(rows((fairface / "fairface_label_train.csv").read_text(), ","), 1, None)
    adults = [fairface / name for _, (name, age, *_) in table if age not in CHILDREN]
    many = list(views(adults[:PORTRAITS], Settings(min_face=100)))
    others = sorted(path for folder in folders for path in folder.rglob("*.*"))
    sharp = list(views(others, Settings(frames=8, min_face=80)))
    for number in range(EXAMPLES):
        pool = sharp if number % 2 else many
        yield flawed(pool[rng.integers(len(pool))], rng, is_sharp=pool is sharp)


def fit(images, targets, rng):
    net = Net().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=STEPS)
    for step in range(STEPS):
        chosen = rng.integers(len(images), size=BATCH)
        given, wanted = net(images[chosen].flip(2) if step % 2 else images[chosen]), targets[chosen]
        loss = 4 * nn.functional.binary_cross_entropy_with_logits(given[:, :-1], wanted[:, :-1])
        loss += nn.functional.smooth_l1_loss(given[:, -1], wanted[:, -1])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return net.eval()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fairface", type=Path, help="with its two CSV files, train/ and val/")
    parser.add_argument("folders", type=Path, nargs="+", help="of the other sources in NOTICE")
    given, rng = parser.parse_args(), np.random.default_rng(0)
    torch.manual_seed(0)
    made = zip(*examples(given.fairface, given.folders, rng), strict=True)
    net = fit(*(torch.from_numpy(np.array(each)) for each in made), rng)
    blank = torch.zeros(2, NET_SIDE, NET_SIDE, 3, dtype=torch.uint8)
    write_onnx(net, blank, NET, INPUT, ["flaws"], free_axes=[0], doc="See NOTICE for its data.")


if __name__ == "__main__":
    main()
