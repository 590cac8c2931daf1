"""The `facesift-train` command."""

import logging
import os
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from facesift.cli.terminal import run, say
from facesift.errors import FacesiftError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _facesift_train() -> None:
    """Train the models that facesift screens with."""
    if find_spec("timm") is None:
        raise FacesiftError("Training needs the `train` extra: pip install '.[train]'.")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("facesift_train").setLevel(logging.INFO)


@app.command()
def starter(
    data: Annotated[
        list[Path], typer.Option(exists=True, file_okay=False, help="Portraits or clips.")
    ],
    output: Annotated[Path, typer.Option(help="The folder for the checkpoint and the bundle.")],
) -> None:
    """Train the starter detector and export it. Run it again to resume."""
    import cv2
    import numpy as np

    from facesift_train.exporting import export_bundle
    from facesift_train.starter.card import STARTER_CARD
    from facesift_train.starter.faces import collect_faces
    from facesift_train.starter.fitting import Recipe, fit_starter

    cv2.setNumThreads(1)
    output.mkdir(parents=True, exist_ok=True)
    recipe, faces = Recipe(), collect_faces(data)
    model = fit_starter(recipe, faces, output / "checkpoint.pt")
    crops = np.stack([face.crop for face in faces[:: max(1, len(faces) // 8)]])
    card = replace(STARTER_CARD, training=asdict(recipe))
    say(f"Wrote {export_bundle(model, card, crops, output / 'bundle').path}")


def main() -> None:
    run(app, "facesift-train")
