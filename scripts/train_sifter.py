"""Train the default detector from FairFace, and export it. Run it again to resume."""

import argparse
import math
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import torch

from facesift_train.datasets.samples import FAKE
from facesift_train.exporting import export_run
from facesift_train.models.lora import merge_adapters
from facesift_train.synthesis.reconstructions import CREDIT

# Half of what it trains on is forged, so a face that shows nothing either way would score 0.5.
FORGED_SHARE = 0.2
CARD = {
    "description": "CGFormer on DINOv2-S, tuned on twins: real faces and their own forgeries",
    "trained_on": [
        "FairFace, Kärkkäinen and Joo (2021), github.com/joojs/fairface, CC BY 4.0",
        CREDIT,
        "the pretraining of DINOv2, Oquab et al. (2023), Meta, Apache-2.0",
    ],
    "terms": "Apache-2.0. Keep the credits under trained_on with any copy.",
    "limits": "It has never seen a real deepfake; measure it on videos like yours.",
}


def train(*words):
    command = Path(sys.executable).with_name("facesift-train")
    if code := subprocess.call([command, *words]):
        sys.exit(code)


@torch.no_grad()
def finish(model, card):
    merge_adapters(model)
    model.head.bias[FAKE] += math.log(FORGED_SHARE / (1 - FORGED_SHARE))
    for weight in model.parameters():  # such weights are stored in half the room
        weight.copy_(weight.half())
    return replace(card, **CARD)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fairface", type=Path, help="with its two CSV files, train/ and val/")
    parser.add_argument("--output", type=Path, required=True)
    parser.epilog = "Other options, such as --gpus 1 or --workers 2, go to `facesift-train fit`."
    given, for_fit = parser.parse_known_args()
    crops, run, bundle = (given.output / name for name in ("crops", "run", "sifter"))
    train("prepare", "fairface", given.fairface, "--output", crops)
    train("fit", "sifter", "--data", crops, "--output", run, *for_fit)
    print("Wrote", export_run(run, bundle, "sifter", finish=finish).path)


if __name__ == "__main__":
    main()
