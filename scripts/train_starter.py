"""Train the starter detector from open faces, and export it. Run it again to resume."""

import argparse
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import onnx

from facesift.bundle import load_bundle
from facesift_train.bundling import add_card

CARD = {
    "description": "MSWT on EfficientNet-B0, trained on open faces and forgeries made from them, "
    "by the recipes starter and then starter-steady",
    "trained_on": [
        "Face Research Lab London Set, DeBruine & Jones (2017), "
        "doi:10.6084/m9.figshare.5047666.v5, CC BY 4.0",
        "Young Adult White Faces with Manipulated Versions, DeBruine & Jones (2017), "
        "doi:10.6084/m9.figshare.4220517.v1, CC BY",
        "21 clips from github.com/intel-iot-devkit/sample-videos, Intel, CC BY 4.0",
        "ImageNet, through the backbone timm/efficientnet_b0.ra_in1k, Ross Wightman, Apache-2.0",
    ],
    "terms": "Apache-2.0. Keep the credits under trained_on with any copy.",
    "limits": "It is weak: it has never seen a real deepfake, and most real videos score above "
    "0.5 too, so only the order means anything. Blur raises its scores, and heavy compression "
    "changes their order. Real faces' mean score is 0.07 higher for women than for men, and "
    "differs by up to 0.15 between races, being highest for East Asian people. For a stronger "
    "model, see `facesift-train import gend`, or train one.",
}


def train(*words):
    command = Path(sys.executable).with_name("facesift-train")
    if code := subprocess.call([command, *words]):
        sys.exit(code)


def credit(bundle):
    """The weights carry the terms too, for whoever copies them alone."""
    model = onnx.load(bundle.weights)
    model.doc_string = CARD["terms"]
    onnx.save(model, bundle.weights)
    add_card(bundle.weights, replace(bundle.card, **CARD))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", nargs="+", type=Path, help="folders of portraits and clips")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument(
        "--set", action="append", default=[], metavar="FIELD=VALUE", help="for both recipes"
    )
    given = parser.parse_args()
    data, crops, run, steadied, bundle = (
        given.output / name for name in ("open", "crops", "run", "steadied", "starter")
    )
    common = ["--data", crops, *(f"--set={override}" for override in given.set)]

    (data / "real").mkdir(parents=True, exist_ok=True)
    for number, folder in enumerate(given.faces):
        link = data / "real" / str(number)
        link.unlink(missing_ok=True)
        link.symlink_to(folder.resolve(strict=True))
    train("prepare", "folders", data, "--every-nth", "12", "--holdout", "0", "--output", crops)
    train("fit", "starter", *common, "--output", run)
    train("fit", "starter-steady", *common, "--start-from", run, "--output", steadied)
    train("export", steadied, "--output", bundle)
    credit(load_bundle(bundle))


if __name__ == "__main__":
    main()
