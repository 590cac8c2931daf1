"""The training loop that each worker runs."""

import math
import pickle
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from tensorboardX import SummaryWriter
from timm.layers.config import set_fused_attn
from torch import distributed, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader

from facesift.core.errors import FacesiftError, one_line
from facesift.inference.inputs import MOTION
from facesift.storage.files import replacing
from facesift_train.data.crops.store import CropStore
from facesift_train.data.synthesis.bursts.footage import Footage
from facesift_train.data.synthesis.bursts.twins import draw_twins
from facesift_train.data.synthesis.canvas import Rng
from facesift_train.data.synthesis.faces import real_faces
from facesift_train.data.synthesis.reconstructions import Reconstructions, reconstructing
from facesift_train.data.synthesis.stock import Piece, Stock
from facesift_train.data.synthesis.twins import TwinMaker
from facesift_train.devices import has_bfloat16
from facesift_train.models.scoring import score_images, torch_scorer
from facesift_train.train import runs
from facesift_train.train.batches import Batch, Batches, TrainingCrops
from facesift_train.train.burst_batches import BurstBatches
from facesift_train.train.losses import Learner
from facesift_train.train.validation import Validation

LOADERS_PER_GPU = 6
_STEPS_PER_LOG, _PIECES_PER_LOG = 25, 100


@dataclass(frozen=True, kw_only=True)
class Worker:
    """One worker's place in the job."""

    device: torch.device
    rank: int = 0
    workers: int = 1
    loaders: int = 0  # processes that prepare its batches


def train(run: Path, worker: Worker) -> None:
    """Whatever goes wrong comes out as one line, since nobody sees a worker's terminal."""
    try:
        Training(run, worker).run()
    except FacesiftError as error:
        # A loader process puts its traceback in front of the message.
        raise FacesiftError(str(error).split("FacesiftError: ")[-1].strip()) from error
    except Exception as error:
        runs.append_line(run / runs.ERRORS, f"worker {worker.rank}: {traceback.format_exc()}")
        cause = f"{type(error).__name__}: {one_line(error)[:300]}"
        raise training_failed(f"{cause}; the traceback is in {run / runs.ERRORS}") from error


def training_failed(cause: str) -> FacesiftError:
    return FacesiftError(f"Training failed ({cause}); the same command resumes it.")


class Training:
    def __init__(self, run: Path, worker: Worker) -> None:
        cv2.setNumThreads(0)  # its thread pool does not survive the loaders' fork
        # On a CPU, the fused kernel takes several times as long in bfloat16.
        set_fused_attn(worker.device.type == "cuda")
        plan = runs.read_plan(run)
        self._run, self._worker, self._recipe = run, worker, plan.recipe
        recipe, stores = plan.recipe, [CropStore(folder) for folder in plan.data]
        self._learner = Learner(recipe.model.build(), recipe)
        runs.load_weights(self._learner, run / runs.START)
        self._learner.to(worker.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._model = self._learner.model
        self._model.stages[: recipe.frozen_stages].requires_grad_(False)

        crops = TrainingCrops(stores, recipe)
        self._steps_per_epoch = math.ceil(len(crops) / recipe.batch_size)
        self._last_step = recipe.total_steps(self._steps_per_epoch)
        self._batches = self._make_batches(stores, crops)
        self._validation = Validation(stores, recipe) if recipe.validate_every else None

        on_gpu = worker.device.type == "cuda"
        half = torch.float16 if on_gpu and not has_bfloat16(worker.device) else torch.bfloat16
        is_mixed = on_gpu or has_bfloat16(worker.device)
        self._autocast = torch.autocast(worker.device.type, half, enabled=is_mixed)
        self._scaler = torch.GradScaler(worker.device.type, enabled=half is torch.float16)
        self._optimiser = recipe.make_optimiser(self._learner)
        self._parts: dict[str, Any] = {"learner": self._learner, "optimiser": self._optimiser}
        self._average = None
        if recipe.average_decay:
            blend = get_ema_multi_avg_fn(recipe.average_decay)
            self._average = AveragedModel(self._model, multi_avg_fn=blend, use_buffers=True)
            self._parts["average"] = self._average
        self._step, self._best = 0, (-math.inf, -math.inf)
        self._resume()

    def run(self) -> None:
        recipe, worker = self._recipe, self._worker
        learner: nn.Module = self._learner
        if worker.workers > 1:
            learner = nn.parallel.DistributedDataParallel(learner, find_unused_parameters=True)
        board = SummaryWriter(
            str(self._run / runs.TENSORBOARD),
            purge_step=self._step + 1,
            write_to_disk=worker.rank == 0,
        )
        losses, since = [], time.monotonic()
        with closing(board):
            for batch in self._remaining_batches():
                self._step += 1
                step, is_last = self._step, self._step == self._last_step
                losses.append(self._learn(learner, batch))
                if step % _STEPS_PER_LOG == 0 or is_last:
                    speed = len(losses) * recipe.batch_size / (time.monotonic() - since)
                    board.add_scalar("train/loss", np.mean(losses), step)
                    board.add_scalar("train/learning_rate", self._learning_rate, step)
                    self._log(f"loss {np.mean(losses):.4f}, {speed:.1f} pictures a second")
                    losses, since = [], time.monotonic()
                if self._validation and (step % recipe.validate_every == 0 or is_last):
                    self._validate(self._validation, board)
                elif is_last:
                    self._keep_weights()
                if step % recipe.checkpoint_every == 0 or is_last:
                    board.flush()
                    self._save_checkpoint()
        if worker.rank == 0:
            (self._run / runs.FINISHED).touch()

    @property
    def _learning_rate(self) -> float:
        return self._recipe.learning_rate_at(self._step, self._steps_per_epoch)

    def _make_batches(
        self, stores: Sequence[CropStore], crops: TrainingCrops
    ) -> Batches | BurstBatches:
        recipe, forges = self._recipe, "forge" in self._recipe.augment
        place = {"rank": self._worker.rank, "workers": self._worker.workers}
        if self._model.takes == MOTION:
            stock = self._burst_twins(Footage(stores)) if forges else None
            return BurstBatches(crops, recipe, twins=stock, **place)
        twins = self._twin_maker(stores) if forges else None
        return Batches(crops, recipe, side=self._model.training_side, twins=twins, **place)

    def _burst_twins(self, footage: Footage) -> Stock:
        stock = Stock(self._run / runs.TWINS, self._recipe.burst_twins)
        return self._filled(stock, lambda _, rng: draw_twins(footage, rng), "twin")

    def _twin_maker(self, stores: Sequence[CropStore]) -> TwinMaker:
        faces = real_faces(stores)
        stock = Stock(self._run / runs.RECONSTRUCTIONS, self._recipe.reconstructions)
        with reconstructing(faces, self._recipe.seed, self._worker.device) as make:
            return TwinMaker(faces, Reconstructions(self._filled(stock, make, "reconstruction")))

    def _filled(self, stock: Stock, make: Callable[[int, Rng], Piece], what: str) -> Stock:
        share = slice(self._worker.rank, None, self._worker.workers)
        for made, number in enumerate(stock.fill(make, self._recipe.seed, share)):
            if made % _PIECES_PER_LOG == 0:
                self._write_log(f"{what} {number + 1} of {len(stock)}")
        if self._worker.workers > 1:
            distributed.barrier()
        return stock

    def _remaining_batches(self) -> Iterable[Batch]:
        return DataLoader(
            self._batches,
            batch_size=None,
            sampler=range(self._step + 1, self._last_step + 1),
            num_workers=self._worker.loaders,
            pin_memory=self._worker.device.type == "cuda",
        )

    def _learn(self, learner: nn.Module, batch: Batch) -> float:
        recipe = self._recipe
        torch.manual_seed(hash((recipe.seed, self._step, self._worker.rank)))
        learner.train()
        self._model.stages[: recipe.frozen_stages].eval()
        with self._autocast:
            loss = learner(*(tensor.to(self._worker.device, non_blocking=True) for tensor in batch))
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        if recipe.clip_norm:
            self._scaler.unscale_(self._optimiser)
            nn.utils.clip_grad_norm_(learner.parameters(), recipe.clip_norm)
        self._optimiser.param_groups[0]["lr"] = self._learning_rate
        self._scaler.step(self._optimiser)
        self._scaler.update()
        if self._average:
            if self._step <= self._last_step // 4:
                self._average.n_averaged.zero_()  # the early weights are not worth remembering
            self._average.update_parameters(self._model)
        value = float(loss.item())
        # In float16 an overflow is routine: the scaler skips that step and lowers its scale.
        if not math.isfinite(value) and self._scaler.get_scale() <= 1:
            raise FacesiftError(
                f"The loss is {value} at step {self._step}; start a new run with a lower "
                "--set learning_rate."
            )
        return value

    def _validate(self, validation: Validation, board: SummaryWriter) -> None:
        worker, model = self._worker, self._chosen_model()
        if worker.workers > 1:
            for buffer in model.buffers():  # so that all score with the statistics that are saved
                distributed.broadcast(buffer, 0)
        places = np.array_split(np.arange(len(validation)), worker.workers)[worker.rank]
        shares = [score_images(torch_scorer(model, worker.device), validation.__getitem__, places)]
        if worker.workers > 1:
            own, shares = shares[0], shares * worker.workers
            distributed.all_gather_object(shares, own)
        auc, loss = validation.judge(np.concatenate(shares))
        board.add_scalar("validation/video_auc", auc, self._step)
        board.add_scalar("validation/loss", loss, self._step)
        is_best = (auc, -loss) > self._best
        self._log(f"validation video AUC {auc:.4f}, loss {loss:.4f}{', the best so far' * is_best}")
        if is_best:
            self._best = auc, -loss
            self._keep_weights()

    def _chosen_model(self) -> Any:
        return self._average.module if self._average else self._model

    def _keep_weights(self) -> None:
        if self._worker.rank == 0:
            runs.save_weights(self._chosen_model(), self._run / runs.WEIGHTS, step=str(self._step))

    def _save_checkpoint(self) -> None:
        if self._worker.rank == 0:
            if self._model.keeps_snapshots:
                runs.save_snapshot(self._chosen_model(), self._run, self._step)
            state = {name: part.state_dict() for name, part in self._parts.items()}
            state["scaler"] = self._scaler.state_dict()
            with replacing(self._run / runs.CHECKPOINT) as file:
                torch.save(state | {"step": self._step, "best": self._best}, file)

    def _resume(self) -> None:
        path = self._run / runs.CHECKPOINT
        if not path.exists():
            return
        try:
            state = torch.load(path, self._worker.device, weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
            raise FacesiftError(
                f"{path} is damaged or holds more than weights; remove it to start again."
            ) from error
        for name, part in self._parts.items():
            part.load_state_dict(state[name])
        if state.get("scaler"):  # it is empty unless float16 was in use, and older runs have none
            self._scaler.load_state_dict(state["scaler"])
        self._step, self._best = state["step"], state["best"]
        self._log("resumed")

    def _log(self, message: str) -> None:
        self._write_log(f"step {self._step} of {self._last_step}: {message}")

    def _write_log(self, line: str) -> None:
        if self._worker.rank == 0:
            runs.append_line(self._run / runs.LOG, line)
