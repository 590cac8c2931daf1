"""`fit`: check the request, lay out the run, and start its workers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import torch

from facesift.core.errors import FacesiftError
from facesift.core.records import Crops
from facesift.inference.bundle import load_bundle
from facesift.inference.inputs import FACES
from facesift_train.data.crops.layout import WHOLE_STILL
from facesift_train.data.crops.store import CropStore
from facesift_train.data.samples import Split
from facesift_train.data.synthesis import reconstructions
from facesift_train.data.synthesis.bursts.footage import Footage
from facesift_train.data.synthesis.faces import real_faces
from facesift_train.files import owning, write_record
from facesift_train.models.config import ModelConfig
from facesift_train.models.recipe import Recipe
from facesift_train.train import runs
from facesift_train.train.batches import TrainingCrops, suited
from facesift_train.train.launch import Hardware, launch
from facesift_train.train.losses import Learner
from facesift_train.train.restore import config_of, restore
from facesift_train.train.runs import Plan
from facesift_train.train.validation import Validation

_CROPS_TO_RESTORE_ON = 32


def fit_run(
    name: str,
    recipe: Recipe,
    data: Sequence[Path],
    run: Path,
    hardware: Hardware,
    start_from: str | None = None,
) -> None:
    """Resumes if `run` was begun with the same request."""
    if recipe.batch_size % hardware.workers:
        raise FacesiftError(
            f"A batch of {recipe.batch_size} does not divide among {hardware.workers} workers; "
            "change their number or --set batch_size."
        )
    stores = [CropStore(folder) for folder in dict.fromkeys(map(Path.resolve, data))]
    plan = make_plan(name, recipe, stores, start_from)
    with owning(run, runs.PLAN, runs.SNAPSHOTS, runs.RECONSTRUCTIONS, runs.TWINS):
        begin(plan, stores, run)
        launch(run.resolve(), hardware)


def make_plan(
    name: str, recipe: Recipe, stores: Sequence[CropStore], start_from: str | Path | None = None
) -> Plan:
    _check_compatible(stores)
    crop = stores[0].about.crop
    recipe = replace(recipe, model=recipe.model.for_data(whole_stills=crop == WHOLE_STILL))
    # Each refuses data that it cannot use, here and not in a worker.
    TrainingCrops(stores, recipe)
    forges_faces = "forge" in recipe.augment and recipe.model.takes == FACES
    if "forge" in recipe.augment:
        (real_faces if forges_faces else Footage)(stores)
    if recipe.validate_every:
        Validation(stores, recipe)

    trained_on = [credit for store in stores for credit in store.about.credits]
    terms = [f"{store.about.name}: {store.about.terms}" for store in stores]
    trained, validated = _sources(stores, Split.TRAIN), _sources(stores, Split.VAL)
    if forges_faces:
        trained_on.append(reconstructions.CREDIT)
    origin = None
    if start_from and runs.is_run(start_from):
        origin = Path(start_from).resolve()
        earlier = runs.read_plan(origin)
        _check_same_model(earlier.recipe.model, earlier.name, recipe, origin)
        trained_on, terms = trained_on + earlier.trained_on, terms + earlier.terms
        trained.update(earlier.trained_sources)
        validated.update(earlier.validated_sources)
    elif start_from:
        bundle = load_bundle(start_from)
        origin, card = bundle.path, bundle.card
        _check_same_model(*config_of(bundle, recipe.model.takes), recipe, origin)
        trained_on, terms = trained_on + card.trained_on, [*terms, f"{card.name}: {card.terms}"]
    elif recipe.pretrained or recipe.backbone_weights:
        trained_on.append(f"pretrained weights of the backbone, timm's {recipe.model.backbone}")
        terms.append(f"{recipe.model.backbone}: the licence of its weights")
    return Plan(
        name=name,
        recipe=recipe,
        data=[store.folder for store in stores],
        fingerprints=[store.fingerprint() for store in stores],
        trained_sources=sorted(trained),
        validated_sources=sorted(validated),
        started_from=origin,
        crop=crop,
        trained_on=list(dict.fromkeys(trained_on)),
        terms=list(dict.fromkeys(terms)),
    )


def begin(plan: Plan, stores: Sequence[CropStore], run: Path) -> None:
    """The first weights are made once, here, so that all workers start from the same."""
    if (run / runs.START).exists():
        _check_same(runs.read_plan(run), plan, run)
        return
    write_record(run / runs.PLAN, plan)
    recipe = plan.recipe
    torch.manual_seed(recipe.seed)
    if not plan.started_from:
        model = recipe.model.build(pretrained=recipe.pretrained, weights=recipe.backbone_weights)
    elif runs.is_run(plan.started_from):
        (model := recipe.model.build()).inherit(runs.load_model(plan.started_from))
    else:
        crops, bundle = _some_crops(suited(stores, recipe)), load_bundle(plan.started_from)
        (model := recipe.model.build()).inherit(restore(bundle, crops, recipe.model.takes))
    runs.save_weights(Learner(model, recipe), run / runs.START)


def _some_crops(stores: Sequence[CropStore]) -> Crops:
    store = max(stores, key=lambda each: len(each.in_split(Split.TRAIN)))
    rows = np.random.default_rng(0).permutation(store.in_split(Split.TRAIN))[:_CROPS_TO_RESTORE_ON]
    return np.stack([store.model_input(row) for row in rows])


def _check_same_model(earlier: ModelConfig, name: str, recipe: Recipe, origin: Path) -> None:
    if earlier != recipe.model:
        raise FacesiftError(
            f"{origin} holds another model, {earlier}; use its recipe, {name}, and its model "
            "overrides."
        )


def _check_compatible(stores: Sequence[CropStore]) -> None:
    for store in stores:
        if store.about.crop != stores[0].about.crop:
            raise FacesiftError(
                f"{store.folder} and {stores[0].folder} hold different kinds of crop, and a model "
                "is trained on one; leave one out."
            )
    for one, other in combinations(Split, 2):
        if shared := _sources(stores, one) & _sources(stores, other):
            raise FacesiftError(
                f"The source video {min(shared)} is in {one} and {other}; "
                "prepare these folders from the same download, or leave one out."
            )


def _sources(stores: Sequence[CropStore], split: Split) -> set[str]:
    return {source for store in stores for source in store.sources(split)}


def _check_same(before: Plan, now: Plan, run: Path) -> None:
    def request(plan: Plan) -> dict[str, object]:
        data = {"--data": plan.data, "set of crops": plan.fingerprints}
        return plan.recipe.as_plain() | data | {"--start-from": plan.started_from}

    old, new = request(before), request(now)
    if changed := [name for name in new if old.get(name) != new[name]]:
        raise FacesiftError(
            f"{run} was begun with another {', '.join(changed)}; repeat its command to resume it, "
            "or choose another --output (and --start-from this run, to build on it)."
        )
