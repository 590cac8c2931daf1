"""From a torch model to a bundle that is proven to give the same answers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from facesift import bundle as layout
from facesift.bundle import Bundle, Card, hash_file, load_bundle
from facesift.errors import FacesiftError
from facesift.files import writing_to
from facesift.scoring.in_process import InProcessScorer
from facesift.scoring.scorer import Crops
from facesift_train import reporting, runs
from facesift_train.bundling import add_card, check_parity, drafting
from facesift_train.crops.store import CropStore
from facesift_train.datasets.samples import Split
from facesift_train.evaluating import (
    FORMAT_VERSION,
    Evaluation,
    evaluate,
    has_both_classes,
    open_subject,
)
from facesift_train.files import read_record
from facesift_train.models.detector import Detector
from facesift_train.onnx_graph import write_onnx
from facesift_train.recipes import as_plain
from facesift_train.seen_videos import seen_videos

_PARITY_CROPS = 6


class _Served(nn.Module):
    def __init__(self, model: Detector) -> None:
        super().__init__()
        self.model = model

    def forward(self, faces: Tensor) -> tuple[Tensor, ...]:
        return self.model.assess(faces)


def export_run(run: Path, folder: Path, name: str, data: Sequence[Path] = ()) -> Bundle:
    """`data` gives the crops to check and measure on, if not the run's own."""
    plan, model = runs.read_plan(run), runs.load_model(run)
    stores = [CropStore(each) for each in data or plan.data]
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    store = max(stores, key=lambda each: len(each.crops["video"]))
    if not len(store.crops["video"]):
        raise FacesiftError(
            f"{store.folder} has no crop to check the export on; give other --data."
        )
    rows = np.linspace(0, len(store.crops["video"]) - 1, _PARITY_CROPS).astype(int)
    evaluation = (None if data else _saved_evaluation(run)) or _fresh_evaluation(run, stores)
    recipe = as_plain(plan.recipe)
    del recipe["backbone_weights"]  # a path on the trainer's machine
    card = Card(
        name=name,
        sha256="",
        description=f"{plan.recipe.model.family.upper()} on {plan.recipe.model.backbone}",
        crop=plan.crop,
        trained_on=plan.trained_on,
        terms="; ".join(plan.terms),
        limits="Expect lower accuracy on videos unlike those that it was measured on.",
        accuracy=reporting.for_card(evaluation) if evaluation else None,
        training={
            "recipe": plan.name,
            **recipe,
            "chosen_step": runs.chosen_step(run),
            "finished": (run / runs.FINISHED).exists(),
            **seen_videos(plan),
        },
    )
    return export_bundle(model, card, np.stack([store.model_input(row) for row in rows]), folder)


def _saved_evaluation(run: Path) -> Evaluation | None:
    """Only if it is of these weights, on test data, through the view that a bundle has."""
    path = run / runs.EVALUATION / reporting.METRICS_FILE
    if not path.exists():
        return None
    saved = read_record(path, Evaluation, FORMAT_VERSION)
    is_current = saved.sha256 == hash_file(run / runs.WEIGHTS)
    return saved if is_current and saved.split is Split.TEST and not saved.whole_stills else None


def _fresh_evaluation(run: Path, stores: Sequence[CropStore]) -> Evaluation | None:
    testable = [store for store in stores if has_both_classes(store, Split.TEST)]
    return evaluate(open_subject(str(run)), testable) if testable else None


def export_bundle(model: Detector, card: Card, crops: Crops, folder: Path) -> Bundle:
    """Fills in the card's hash. Writes nothing unless ONNX Runtime matches torch on `crops`."""
    served = _Served(model).eval()
    with drafting(folder) as draft:
        # Two faces, because the exporter takes an axis of length one for a fixed one.
        example = torch.from_numpy(crops[[0, -1]])
        outputs = [layout.SCORE, layout.HEATMAP] if model.has_heatmap else [layout.SCORE]
        write_onnx(served, example, draft, layout.INPUT, outputs, free_axes=[0], doc=card.terms)
        scorer = InProcessScorer(add_card(draft, card))
        with torch.no_grad():
            scores, *heatmaps = (output.numpy() for output in served(torch.from_numpy(crops)))
        check_parity(scorer.score(crops), scores[:, 0], "torch")
        if heatmaps:
            check_parity(scorer.heatmaps(crops), heatmaps[0], "torch")
    return load_bundle(folder)
