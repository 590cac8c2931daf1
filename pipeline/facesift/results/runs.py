"""The rows of one model and settings. Only within those do scores compare."""

import os
import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.core.errors import FacesiftError
from facesift.core.records import Cause, Floats
from facesift.inference.bundle import CARD_FILE, load_bundle
from facesift.results.filters import Measure

_HASH_PREFIX = re.compile("[0-9a-f]{4,64}")


@dataclass(frozen=True, kw_only=True)
class Run:
    model: str
    model_hash: str
    settings_id: str
    settings: str
    videos: int = 0
    scored: int = 0
    begun_at: datetime | None = None
    rows: pa.Table = None  # for whoever needs them: all, or a chosen few

    @property
    def title(self) -> str:
        return f"{self.model} ({self.model_hash[:12]}), settings {self.settings_id[:8]}"

    @property
    def key(self) -> tuple[str, str]:
        return self.model_hash, self.settings_id

    @property
    def id(self) -> str:
        return run_id(*self.key)

    @property
    def is_estimated(self) -> NDArray[np.bool_]:
        return np.asarray(pc.equal(self.rows["cause"], Cause.ESTIMATED.value).fill_null(False))

    def values(self, by: Measure) -> Floats:
        return values_of(self.rows, by)


def run_id(model_hash: str, settings_id: str) -> str:
    """In the addresses of the review pages."""
    return f"{model_hash[:12]}-{settings_id[:8]}"


def values_of(rows: pa.Table, by: Measure) -> Floats:
    """NaN where a video is unscored. The mean stands in for a peak that was never measured."""
    column = pc.coalesce(rows["peak_score"], rows["score"]) if by is Measure.PEAK else rows["score"]
    return np.asarray(column, float)


def select_runs(runs: list[Run], model: str | None, settings: str | None) -> list[Run]:
    """`model` is a name, the start of a hash or a bundle's folder. At least one is returned."""
    if not runs:
        raise FacesiftError("No video has a result yet; run `facesift screen` first.")
    chosen = runs if model is None else _of_model(runs, model)
    chosen = [run for run in chosen if run.settings_id.startswith((settings or "").lower())]
    if not chosen:
        asked = [f"the model {model!r}"] * (model is not None)
        asked += [f"the settings {settings!r}"] * (settings is not None)
        raise FacesiftError(
            f"No results are of {' and '.join(asked)}; choose from: "
            f"{'; '.join(run.title for run in runs)}."
        )
    return chosen


def every_uri(runs: list[Run]) -> set[str]:
    return {uri for run in runs for uri in run.rows["uri"].to_pylist()}


def is_bundle(model: str) -> bool:
    return os.path.isfile(os.path.join(model, CARD_FILE))


def _of_model(runs: list[Run], model: str) -> list[Run]:
    if is_bundle(model):
        weights = load_bundle(model).card.sha256
        if found := [run for run in runs if run.model_hash == weights]:
            return found
    wanted = model.casefold()
    if found := [run for run in runs if run.model.casefold() == wanted]:
        return found
    return [
        run for run in runs if _HASH_PREFIX.fullmatch(wanted) and run.model_hash.startswith(wanted)
    ]
