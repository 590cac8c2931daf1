"""Train the default detector from open photographs and footage. Run it again to resume."""

import argparse
import math
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from facesift_train.data.samples import FAKE, REAL
from facesift_train.data.synthesis.reconstructions import CREDIT
from facesift_train.data.synthesis.stock import Stock
from facesift_train.export.from_torch import export_run
from facesift_train.models.lora import merge_adapters
from facesift_train.train import runs
from facesift_train.train.losses import Learner

# Half of what it trains on is forged, so a face that shows nothing either way would score 0.5.
FORGED_SHARE = 0.15
# The first run has no read-out, and the second goes on from it.
FIRST_RUN = "model.read_out=none", "steps=5500", "batch_size=24", "reconstructions=1500"
FIRST_RUN += "mask_weight=1", "average_decay=0.998"
EARLY_STEP = 500
# Motion's log-odds for each standard deviation, among the real twins, of the net and of flicker;
# and where a usual real burst lies.
NET_WEIGHT, FLICKER_WEIGHT, USUAL_LOG_ODDS = 1.0, 1.6, -1.0
CARD = {
    "description": "CGFormer on DINOv2-S for appearance and a small net for motion, both tuned on "
    "twins: real faces and their own forgeries",
    "trained_on": [
        "FairFace, Kärkkäinen and Joo (2021), github.com/joojs/fairface, CC BY 4.0",
        "the GRID corpus, Cooke, Barker, Cunningham and Shao (2006), doi:10.5281/zenodo.3625687, "
        "CC BY 4.0",
        "clips from github.com/intel-iot-devkit/sample-videos, Intel, CC BY 4.0",
        CREDIT,
        "the pretraining of DINOv2, Oquab et al. (2023), Meta, Apache-2.0",
    ],
    "terms": "Apache-2.0. Keep the credits under trained_on with any copy.",
    "limits": "It has never seen a real deepfake. It is near chance on wholly animated portraits "
    "and on DFDC's dark clips, and weaker on any video that has been encoded again, so a low score "
    "clears nothing. Blur, small faces and heavy compression change the order of real videos. "
    "Dark faces raise more false alarms than light ones.",
    "int8_on_cpu": True,
}


def train(*words):
    command = Path(sys.executable).with_name("facesift-train")
    if code := subprocess.call([command, *words]):
        sys.exit(code)


@torch.no_grad()
def finish_appearance(early, model, card):
    """Late weights know twins better, and early ones real forgeries. Halfway keeps most of each."""
    merge_adapters(early)
    merge_adapters(model)
    for weight, earlier in zip(model.parameters(), early.parameters(), strict=True):
        weight.lerp_(earlier, 0.5)
    model.head.bias[FAKE] += math.log(FORGED_SHARE / (1 - FORGED_SHARE))
    for weight in model.parameters():  # such weights are stored in half the room
        weight.copy_(weight.half())
    return replace(card, training=card.training | {"forged_share": FORGED_SHARE})


@torch.no_grad()
def finish_motion(twins, model, card):
    """Twins do not teach how much real forgeries flicker, so that gets a weight of its own."""
    reals = np.array([twins.piece(number)["maps"][REAL] for number in range(len(twins))], "f4")
    seen, layer = [], model.read_out
    with layer.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
        for batch in torch.from_numpy(reals).split(256):
            model(batch)
    features = torch.cat(seen)
    layer.weight *= NET_WEIGHT / layer(features).std()
    layer.weight[0, -1] += FLICKER_WEIGHT / features[:, -1].std()
    layer.bias -= layer(features).median()
    model.head.bias[REAL], model.head.bias[FAKE] = 0, USUAL_LOG_ODDS
    how = {"net_weight": NET_WEIGHT, "flicker_weight": FLICKER_WEIGHT}
    return replace(card, training=card.training | how)


def start_of(run):
    """With the trained read-out and mask head, which began at zero."""
    trained, start = runs.load_model(run), runs.load_model(run)
    runs.load_weights(Learner(start, runs.read_plan(run).recipe), run / runs.START)
    start.read_out, start.mask_head = trained.read_out, trained.mask_head
    return start


def prepare_bursts(videos, name, output):
    link = output / name / "real"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(videos.resolve())
    options = "--bursts", "--frames", "16", "--holdout", "0"
    train("prepare", "folders", link.parent, *options, "--output", output / f"{name}-bursts")
    return f"--data={output / name}-bursts"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fairface", type=Path, help="with its two CSV files, train/ and val/")
    parser.add_argument("grid", type=Path, help="a folder of clips of the GRID corpus")
    parser.add_argument("clips", type=Path, help="a folder of Intel's sample videos")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--first", type=Path, help="the first run's bundle, if you have it")
    parser.epilog = "Other options, such as --gpus 1 or --workers 2, go to `facesift-train fit`."
    given, for_fit = parser.parse_known_args()
    output, first = given.output, given.first

    def fit(recipe, name, *options):
        train("fit", recipe, *options, "--data", output / "crops", "-o", output / name, *for_fit)
        return output / name

    train("prepare", "fairface", given.fairface, "--output", output / "crops")
    footage = [prepare_bursts(vars(given)[name], name, output) for name in ("grid", "clips")]
    if not first:
        run = fit("sifter", "first", *(f"--set={each}" for each in FIRST_RUN))
        finish = partial(finish_appearance, runs.load_snapshot(run, EARLY_STEP))
        first = export_run(run, output / "first-bundle", "first", finish=finish).path
    run = fit("sifter", "appearance", "--start-from", first)
    finish = partial(finish_appearance, start_of(run))
    looks = export_run(run, output / "appearance-bundle", "sifter", finish=finish)
    run = fit("motion", "motion", *footage)
    twins = Stock(run / runs.TWINS, runs.read_plan(run).recipe.burst_twins)
    finish = partial(finish_motion, twins)
    bundle = export_run(run, output / "sifter", "sifter", partner=looks, finish=finish)
    replace(bundle.card, **CARD).write(bundle.path)
    print("Wrote", bundle.path)


if __name__ == "__main__":
    main()
