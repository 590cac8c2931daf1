"""The training loop, in this process."""

import json
import os
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import safetensors
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from facesift.core.errors import FacesiftError
from facesift.inference.bundle import check_fit_to_screen, load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift_train.data.crops.store import CropStore
from facesift_train.data.samples import Split
from facesift_train.models.families import choose_recipe
from facesift_train.train import runs
from facesift_train.train.batches import Batches, TrainingCrops
from facesift_train.train.fit import begin, make_plan
from facesift_train.train.loop import Training, Worker
from facesift_train.train.validation import Validation
from tests.support.datasets import train

SHORT = ("steps=6", "batch_size=4", "validate_every=2", "checkpoint_every=2", "warm_up_steps=0")


def fit(run, *data, name="mswt-tiny", overrides=(), start_from=None, device="cpu"):
    stores = [CropStore(folder) for folder in data]
    run.mkdir(exist_ok=True)
    begin(
        make_plan(name, choose_recipe(name, [*SHORT, *overrides]), stores, start_from), stores, run
    )
    Training(run, Worker(device=torch.device(device))).run()
    return run


def last_weights(run):
    return torch.load(run / runs.CHECKPOINT, weights_only=True)["learner"]


def test_a_resumed_run_ends_where_an_unbroken_one_does(prepared, tmp_path, monkeypatch):
    overrides = ["augment=flip,compression,self-blend", "average_decay=0.5"]
    unbroken = fit(tmp_path / "unbroken", prepared / "videos", overrides=overrides)
    draw = Batches.__getitem__
    with monkeypatch.context() as killed:
        killed.setattr(
            Batches, "__getitem__", lambda self, step: draw(self, step + 0 // (4 - step))
        )
        with pytest.raises(ZeroDivisionError):
            fit(tmp_path / "broken", prepared / "videos", overrides=overrides)
    assert not (tmp_path / "broken" / runs.FINISHED).exists()
    resumed = fit(tmp_path / "broken", prepared / "videos", overrides=overrides)
    assert "step 2 of 6: resumed" in (resumed / runs.LOG).read_text()
    torch.testing.assert_close(last_weights(resumed), last_weights(unbroken), rtol=0, atol=0)
    assert (resumed / runs.WEIGHTS).read_bytes() == (unbroken / runs.WEIGHTS).read_bytes()

    other = fit(tmp_path / "other", prepared / "videos", overrides=[*overrides, "seed=1"])
    assert (other / runs.WEIGHTS).read_bytes() != (unbroken / runs.WEIGHTS).read_bytes()
    with pytest.raises(FacesiftError, match="begun with another seed"):
        fit(other, prepared / "videos", overrides=overrides)


def test_the_scale_of_float16_is_resumed_if_the_checkpoint_has_one(prepared, tmp_path, monkeypatch):
    """Only a GPU with no bfloat16 turns the scaler on, but it works on a CPU too."""
    scalers, scaler = [], torch.GradScaler

    def turned_on(device, enabled):
        scalers.append(scaler(device, init_scale=4, growth_interval=1))
        return scalers[-1]

    def resume():
        Training(tmp_path, Worker(device=torch.device("cpu")))
        return scalers[-1].get_scale()

    monkeypatch.setattr(torch, "GradScaler", turned_on)
    fit(tmp_path, prepared / "videos", overrides=["steps=2"])
    assert resume() == scalers[0].get_scale() == 16
    state = torch.load(tmp_path / runs.CHECKPOINT)
    del state["scaler"]
    for saved in ({}, {"scaler": scaler("cpu", enabled=False).state_dict()}):
        torch.save(state | saved, tmp_path / runs.CHECKPOINT)
        assert resume() == 4


def test_the_best_validation_step_is_kept_and_test_data_is_never_read(
    prepared, tmp_path, monkeypatch
):
    verdicts, read, picture = iter([(0.6, 1), (0.9, 1), (0.7, 0)]), set(), CropStore.picture
    monkeypatch.setattr(Validation, "judge", lambda *_: next(verdicts))
    monkeypatch.setattr(CropStore, "picture", lambda self, row: read.add(row) or picture(self, row))
    run = fit(tmp_path, prepared / "videos")
    with safetensors.safe_open(run / runs.WEIGHTS, "pt") as weights:
        assert weights.metadata() == {"step": "4"}
    assert set(CropStore(prepared / "videos").of_crops("split")[list(read)]) == {"train", "val"}
    logged = EventAccumulator(str(run / runs.TENSORBOARD)).Reload().Scalars("validation/video_auc")
    assert [(each.step, round(each.value, 1)) for each in logged] == [(2, 0.6), (4, 0.9), (6, 0.7)]


def test_batches_are_balanced_across_classes_and_differ_across_workers(prepared):
    recipe = choose_recipe("mswt-tiny", ["batch_size=6"])
    crops = TrainingCrops([CropStore(prepared / name) for name in ("videos", "reals")], recipe)
    first, second = (Batches(crops, recipe, side=384, rank=rank, workers=2)[1] for rank in (0, 1))
    assert torch.cat([first[1], second[1]]).tolist() == [0, 1, 1, 0, 0, 1]
    assert not torch.equal(first[0][0], second[0][0])


def test_real_videos_alone_train_with_self_blends(prepared, tmp_path):
    with pytest.raises(FacesiftError, match="augment=flip,self-blend"):
        fit(tmp_path, prepared / "reals")
    run = fit(tmp_path, prepared / "reals", overrides=["augment=flip,self-blend"])
    assert "validation video AUC" in (run / runs.LOG).read_text()


def test_the_starter_is_tuned_by_its_two_recipes_but_for_its_frozen_stage(prepared, tmp_path):
    overrides, run = ["reconstructions=1", "steps=2", "validate_every=0"], "starter"
    for recipe in ("starter", "starter-steady"):
        options = {"name": recipe, "overrides": overrides, "start_from": run}
        run = fit(tmp_path / recipe, prepared / "reals", **options)
        start = safetensors.torch.load_file(run / runs.START)
        moved = [name for name, now in last_weights(run).items() if not now.equal(start[name])]
        assert {"mask_head.weight", "model.fusions.0.up.weight"} <= set(moved)
        assert not [name for name in moved if name.startswith("model.stages.0.")]


def test_a_run_of_another_family_is_not_resumed(prepared, tmp_path):
    fit(tmp_path, prepared / "videos", overrides=["steps=1", "validate_every=0"])
    with pytest.raises(FacesiftError, match="begun with another model"):
        fit(tmp_path, prepared / "videos", name="cgformer-tiny")


def test_an_evaluation_is_headed_by_the_runs_own_name(prepared, tmp_path):
    run = fit(tmp_path / "tuesday", prepared / "videos", overrides=["steps=2"])
    assert train("evaluate", run, "--data", prepared / "videos").startswith("tuesday on the test")
    assert json.loads((run / "evaluation/metrics.json").read_text())["model"] == "tuesday"


def test_the_default_is_tuned_lightly_from_its_bundle_and_exports(prepared, tmp_path, crops):
    overrides = ["reconstructions=1", "steps=2", "validate_every=0", "learning_rate=1e-5"]
    run = fit(tmp_path, prepared / "reals", name="sifter", overrides=overrides, start_from="sifter")
    start = safetensors.torch.load_file(run / runs.START)
    moved = [name for name, now in last_weights(run).items() if not now.equal(start[name])]
    assert {"model.mask_head.weight", "model.vit.blocks.0.attn.qkv.up"} <= set(moved)
    assert not [name for name in moved if "frozen" in name or "mlp" in name]
    torch.testing.assert_close(
        runs.load_snapshot(run, 2).state_dict(), runs.load_model(run).state_dict()
    )
    train("export", run, "--output", tmp_path / "tuned")
    tuned, shipped = load_bundle(tmp_path / "tuned"), load_bundle("sifter")
    assert set(tuned.card.trained_on) > set(shipped.card.trained_on)
    before, after = (InProcessScorer(each).score(crops) for each in (shipped, tuned))
    assert 0 < np.abs(after - before).max() < 0.1


@pytest.mark.parametrize(
    ("model", "message"), [("starter", "use its recipe, starter"), (None, "cannot be trained on")]
)
def test_another_model_is_no_start(model, message, prepared, tmp_path, brightness):
    with pytest.raises(FacesiftError, match=message):
        fit(tmp_path, prepared / "videos", start_from=model or brightness)


def test_a_run_of_format_2_with_the_fields_of_its_time_opens_and_resumes(prepared, tmp_path):
    fit(tmp_path, prepared / "videos", name="cgformer-tiny")
    plan = json.loads((tmp_path / runs.PLAN).read_text()) | {"format_version": 2}
    plan["recipe"]["autoencoder_steps"] = plan["recipe"].pop("reconstructions") - 300
    for name in ("depth", "lora_rank", "view", "even_light", "mask_head"):
        del plan["recipe"]["model"][name]
    (tmp_path / runs.PLAN).write_text(json.dumps(plan))
    again = fit(tmp_path, prepared / "videos", name="cgformer-tiny")
    assert "resumed" in (again / runs.LOG).read_text()
    assert runs.load_model(tmp_path).view == (0, 0, 384)


def test_a_run_of_format_1_opens_and_resumes(prepared, tmp_path):
    fit(tmp_path, prepared / "videos")
    plan = json.loads((tmp_path / runs.PLAN).read_text()) | {"format_version": 1}
    plan["recipe"] |= {"patch_loss": "none", "alignment_weight": 0}  # of other families
    del plan["recipe"]["steadiness_weight"], plan["recipe"]["model"]["even_light"]
    (tmp_path / runs.PLAN).write_text(json.dumps(plan))
    assert "resumed" in (fit(tmp_path, prepared / "videos") / runs.LOG).read_text()
    assert not runs.load_model(tmp_path).config.even_light


def test_fine_tuning_starts_from_the_earlier_weights_and_keeps_their_credit(prepared, tmp_path):
    first = fit(tmp_path / "first", prepared / "videos")
    overrides = ["augment=self-blend", "learning_rate=0"]
    second = fit(tmp_path / "second", prepared / "reals", overrides=overrides, start_from=first)
    assert torch.equal(
        runs.load_model(first).classifier.weight, runs.load_model(second).classifier.weight
    )
    assert runs.read_plan(second).trained_on == [
        "a private dataset, only-real",
        "a private dataset, planted",
    ]
    with pytest.raises(FacesiftError, match="holds another model"):
        fit(tmp_path / "third", prepared / "videos", name="cgformer-tiny", start_from=first)


def test_stills_train_cgformer_with_ten_crops_and_need_leave_to_screen(prepared, tmp_path):
    run = fit(tmp_path / "run", prepared / "stills", name="cgformer-tiny")
    assert "pictures, videos" in train(
        "evaluate", run, "--data", prepared / "stills", "--whole-stills"
    )
    train("export", run, "--output", tmp_path / "bundle")
    bundle = load_bundle(tmp_path / "bundle")
    assert bundle.card.training["model"]["ten_crop"]
    crops = CropStore(prepared / "stills").model_input(0)[None].copy()
    assert InProcessScorer(bundle).heatmaps(crops).shape == (1, 48, 48)
    with pytest.raises(FacesiftError, match="--allow-other-crop"):
        check_fit_to_screen(bundle.card, allow_other_crop=False)


def test_datasets_that_do_not_belong_together_are_refused(prepared, tmp_path):
    with pytest.raises(FacesiftError, match="different kinds of crop"):
        fit(tmp_path, prepared / "videos", prepared / "stills")
    stores = [CropStore(prepared / "videos") for _ in range(2)]
    stores[1].videos["split"][:] = Split.TRAIN.value
    with pytest.raises(FacesiftError, match="is in train and val"):
        make_plan("mswt-tiny", choose_recipe("mswt-tiny"), stores)


def test_a_run_notices_that_its_splits_have_changed(prepared, tmp_path):
    crops = shutil.copytree(prepared / "videos", tmp_path / "crops")
    run = fit(tmp_path / "run", crops)
    samples = pq.read_table(crops / "samples.parquet")
    swapped = [{"train": "test", "test": "train"}.get(s, s) for s in samples["split"].to_pylist()]
    pq.write_table(
        samples.drop_columns("split").append_column("split", [swapped]), crops / "samples.parquet"
    )
    with pytest.raises(FacesiftError, match="another set of crops"):
        fit(run, crops)
    tuned = fit(tmp_path / "tuned", crops, start_from=run)
    for each in (run, tuned):
        with pytest.raises(FacesiftError, match=r"16 source videos .* were used to train"):
            train("evaluate", each, "--data", crops)


def test_a_store_of_reals_and_one_of_fakes_validate_together(prepared):
    stores = [CropStore(prepared / "reals") for _ in range(2)]
    stores[1].videos["label"] = 1 - stores[1].videos["label"]
    validation = Validation(stores, choose_recipe("mswt-tiny"))
    assert validation.judge(np.repeat([0.2, 0.7], len(validation) // 2))[0] == 1


def test_a_checkpoint_cannot_run_code(prepared, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    run = fit(tmp_path / "run", prepared / "videos")
    torch.save(MakesAFolder(), run / runs.CHECKPOINT)
    with pytest.raises(FacesiftError, match="more than weights"):
        fit(run, prepared / "videos")
    assert not (tmp_path / "ran").exists()


def test_a_loss_that_is_not_finite_stops_the_run(prepared, tmp_path):
    with pytest.raises(FacesiftError, match=r"lower --set learning_rate"):
        fit(tmp_path, prepared / "videos", overrides=["learning_rate=1e30"])


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("name", ["mswt-tiny", "cgformer-tiny"])
def test_mixed_precision_learns_on_a_gpu(name, prepared, tmp_path):
    overrides = ["steps=150", "batch_size=8", "validate_every=50"]
    run = fit(tmp_path, prepared / "videos", name=name, overrides=overrides, device="cuda")
    assert "validation video AUC 1.0000" in (run / runs.LOG).read_text()
