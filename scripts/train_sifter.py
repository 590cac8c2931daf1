"""Train the default detector from FairFace, and export it. Run it again to resume."""

import argparse
import math
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from facesift_train.data.samples import FAKE
from facesift_train.data.synthesis.reconstructions import CREDIT
from facesift_train.export.from_torch import export_run
from facesift_train.models.lora import merge_adapters
from facesift_train.train.runs import load_snapshot

# Half of what it trains on is forged, so a face that shows nothing either way would score 0.5.
FORGED_SHARE = 0.15
# Later weights know twins better, and early ones re-enactment. Halfway between keeps most of both.
EARLY_STEP = 500
CARD = {
    "description": "CGFormer on DINOv2-S, tuned on twins: real faces and their own forgeries",
    "trained_on": [
        "FairFace, Kärkkäinen and Joo (2021), github.com/joojs/fairface, CC BY 4.0",
        CREDIT,
        "the pretraining of DINOv2, Oquab et al. (2023), Meta, Apache-2.0",
    ],
    "terms": "Apache-2.0. Keep the credits under trained_on with any copy.",
    "limits": "It has never seen a real deepfake. It is at chance on wholly animated portraits and "
    "on DFDC's dark clips, and weak on FaceShifter, so a low score clears nothing. Blur, small "
    "faces and heavy compression change the order of real videos.",
}


def train(*words):
    command = Path(sys.executable).with_name("facesift-train")
    if code := subprocess.call([command, *words]):
        sys.exit(code)


@torch.no_grad()
def finish(early, model, card):
    merge_adapters(early)
    merge_adapters(model)
    for weight, earlier in zip(model.parameters(), early.parameters(), strict=True):
        weight.lerp_(earlier, 0.5)
    model.head.bias[FAKE] += math.log(FORGED_SHARE / (1 - FORGED_SHARE))
    for weight in model.parameters():  # such weights are stored in half the room
        weight.copy_(weight.half())
    how = {"averaged_with_step": EARLY_STEP, "forged_share": FORGED_SHARE}
    return replace(card, **CARD, training=card.training | how)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fairface", type=Path, help="with its two CSV files, train/ and val/")
    parser.add_argument("--output", type=Path, required=True)
    parser.epilog = "Other options, such as --gpus 1 or --workers 2, go to `facesift-train fit`."
    given, for_fit = parser.parse_known_args()
    crops, run, bundle = (given.output / name for name in ("crops", "run", "sifter"))
    train("prepare", "fairface", given.fairface, "--output", crops)
    train("fit", "sifter", "--data", crops, "--output", run, *for_fit)
    early = load_snapshot(run, EARLY_STEP)
    print("Wrote", export_run(run, bundle, "sifter", finish=partial(finish, early)).path)


if __name__ == "__main__":
    main()
