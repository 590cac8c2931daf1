"""From a torch model to a bundle that is proven to give the same answers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from facesift.core.errors import FacesiftError
from facesift.core.records import Batch
from facesift.inference.bundle import (
    DEFAULT_MODEL,
    EMBEDDING,
    HEATMAP,
    SCORE,
    Bundle,
    Card,
    hash_file,
    load_bundle,
)
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import FACES
from facesift.storage.files import writing_to
from facesift_train.data.crops.store import CropStore
from facesift_train.data.samples import Split
from facesift_train.evaluate import report
from facesift_train.evaluate.evaluation import (
    FORMAT_VERSION,
    Evaluation,
    has_both_classes,
    measure,
    open_subject,
)
from facesift_train.evaluate.known_reals import real_scores
from facesift_train.export.bundles import add_card, check_parity, copy_other_graphs, drafting
from facesift_train.export.onnx_writer import write_onnx
from facesift_train.export.pairing import check_pair, paired_card
from facesift_train.export.seen_videos import seen_videos, with_base_limits
from facesift_train.files import read_record
from facesift_train.models.detector import FaceModel
from facesift_train.models.lora import merge_adapters
from facesift_train.train import runs
from facesift_train.train.batches import suited

_PARITY_CROPS = 6


class _Served(nn.Module):
    def __init__(self, model: FaceModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, faces: Tensor) -> tuple[Tensor, ...]:
        return self.model.assess(faces)


def export_run(
    run: Path,
    folder: Path,
    name: str,
    data: Sequence[Path] = (),
    *,
    partner: Bundle | None = None,
    finish: Callable[[FaceModel, Card], Card] = lambda _, card: card,
) -> Bundle:
    """`data` gives the crops to check and measure on, if not the run's own. `partner` gives
    the other kind of evidence. `finish` may change the model and its card before they are written.
    """
    plan, model = runs.read_plan(run), runs.load_model(run)
    partner = partner or (None if model.takes == FACES else load_bundle(DEFAULT_MODEL))
    if partner:
        check_pair(model.takes, plan.crop, partner.card)
    stores = suited([CropStore(each) for each in data or plan.data], plan.recipe)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    store = max(stores, key=lambda each: len(each.crops["video"]))
    if not len(store.crops["video"]):
        raise FacesiftError(
            f"{store.folder} has no crop to check the export on; give other --data."
        )
    rows = np.linspace(0, len(store.crops["video"]) - 1, _PARITY_CROPS).astype(int)
    evaluation = (None if data else _saved_evaluation(run)) or _fresh_evaluation(run, stores)
    recipe = plan.recipe.as_plain()
    del recipe["backbone_weights"]  # a path on the trainer's machine
    card = Card(
        name=name,
        sha256="",
        description=f"{plan.recipe.model.family.upper()} on {plan.recipe.model.backbone}",
        crop=plan.crop,
        trained_on=plan.trained_on,
        terms="; ".join(plan.terms),
        limits=with_base_limits(
            "Expect lower accuracy on videos unlike those that it was measured on.", plan
        ),
        accuracy=report.for_card(evaluation) if evaluation else None,
        training={
            "recipe": plan.name,
            **recipe,
            "chosen_step": runs.chosen_step(run),
            "finished": (run / runs.FINISHED).exists(),
            **seen_videos(plan),
        },
    )
    card = replace(finish(model, card), real_scores=real_scores(model, stores))
    card = paired_card(card, model.takes, partner.card) if partner else card
    inputs = np.stack([store.model_input(row) for row in rows])
    return export_bundle(model, card, inputs, folder, partner)


def _saved_evaluation(run: Path) -> Evaluation | None:
    """Only if it is of these weights, on test data, through the view that a bundle has."""
    path = run / runs.EVALUATION / report.METRICS_FILE
    if not path.exists():
        return None
    saved = read_record(path, Evaluation, FORMAT_VERSION)
    is_current = saved.sha256 == hash_file(run / runs.WEIGHTS)
    return saved if is_current and saved.split is Split.TEST and not saved.whole_stills else None


def _fresh_evaluation(run: Path, stores: Sequence[CropStore]) -> Evaluation | None:
    testable = [store for store in stores if has_both_classes(store, Split.TEST)]
    return measure(open_subject(str(run)), testable) if testable else None


def export_bundle(
    model: FaceModel, card: Card, crops: Batch, folder: Path, partner: Bundle | None = None
) -> Bundle:
    """Fills in the card's hash. Writes nothing unless ONNX Runtime matches torch on `crops`."""
    merge_adapters(model)
    served = _Served(model).eval()
    with drafting(folder) as draft:
        # Two faces, because the exporter takes an axis of length one for a fixed one.
        example = torch.from_numpy(crops[[0, -1]])
        path, name = draft / model.takes.file, model.takes.name
        write_onnx(served, example, path, name, model.outputs, free_axes=[0], doc=card.terms)
        if partner:
            copy_other_graphs(partner, draft)
        scorer = InProcessScorer(add_card(draft, card), model.takes)
        with torch.no_grad():
            answers = served(torch.from_numpy(crops))
        scores, embeddings = scorer.assess(crops)
        actual = {SCORE: scores[:, None], HEATMAP: scorer.heatmaps(crops), EMBEDDING: embeddings}
        for output, expected in zip(model.outputs, answers, strict=True):
            # An embedding has no fixed scale.
            scale = max(1, float(expected.abs().max()))
            check_parity(np.asarray(actual[output]) / scale, expected.numpy() / scale, "torch")
    return load_bundle(folder)
