"""From a torch model to a bundle that is proven to give the same answers."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from facesift import bundle as layout
from facesift.bundle import Bundle, Card, hash_file, load_bundle
from facesift.errors import FacesiftError
from facesift.scoring.in_process import InProcessScorer
from facesift.scoring.scorer import Crops
from facesift_train.models.mswt import FAKE, Mswt
from facesift_train.onnx_graph import write_onnx

PARITY_TOLERANCE = 1e-4


class _Served(nn.Module):
    def __init__(self, model: Mswt) -> None:
        super().__init__()
        self.model = model

    def forward(self, faces: Tensor) -> tuple[Tensor, Tensor]:
        prediction = self.model(faces)
        return prediction.logits.softmax(dim=1)[:, FAKE:], self.model.heatmap(prediction)


def export_bundle(model: Mswt, card: Card, crops: Crops, folder: Path) -> Bundle:
    """Fills in the card's hash. Writes nothing unless ONNX Runtime matches torch on `crops`."""
    served = _Served(model).eval()
    with tempfile.TemporaryDirectory() as name:
        draft = Path(name)
        weights = draft / layout.WEIGHTS_FILE
        # Two faces, because the exporter takes an axis of length one for a fixed one.
        example = torch.from_numpy(crops[[0, -1]])
        outputs = [layout.SCORE, layout.HEATMAP]
        write_onnx(served, example, weights, layout.INPUT, outputs, free_axes=[0], doc=card.terms)
        replace(card, sha256=hash_file(weights)).write(draft)
        check_parity(served, load_bundle(draft), crops)
        folder.mkdir(parents=True, exist_ok=True)
        for file in (layout.WEIGHTS_FILE, layout.CARD_FILE):
            shutil.copyfile(draft / file, folder / file)
    return load_bundle(folder)


def check_parity(served: nn.Module, bundle: Bundle, crops: Crops) -> None:
    scorer = InProcessScorer(bundle)
    with torch.no_grad():
        scores, heatmaps = (output.numpy() for output in served(torch.from_numpy(crops)))
    gap = max(
        np.abs(scorer.score(crops) - scores[:, 0]).max(),
        np.abs(scorer.heatmaps(crops) - heatmaps).max(),
    )
    if not gap <= PARITY_TOLERANCE:
        raise FacesiftError(
            f"The exported model differs from torch by {gap:.2g}, more than {PARITY_TOLERANCE:g}, "
            "so it was not written; try the torch and onnxruntime versions in uv.lock."
        )
