"""The `facesift-train` command. Each subcommand imports torch and the rest only when it runs."""

import logging
import os
from importlib.util import find_spec

from facesift.cli.terminal import new_app, run
from facesift.core.errors import FacesiftError
from facesift_train.cli import ensemble, evaluate, export, fit, importing, prepare

app = new_app()
app.command()(prepare.prepare)
app.command()(fit.fit)
app.command()(evaluate.evaluate)
app.command()(export.export)
app.add_typer(importing.app, name="import")
app.command()(ensemble.ensemble)


@app.callback()
def _facesift_train() -> None:
    """From a folder of labelled videos to a measured model: prepare, fit, evaluate, export."""
    if not all(map(find_spec, ("timm", "pydantic", "tensorboardX", "onnxscript", "matplotlib"))):
        raise FacesiftError("Training needs the `train` extra: pip install '.[train]' in a clone.")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log = logging.getLogger("facesift_train")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def main() -> None:
    run(app, "facesift-train")
