"""The rows of one model and settings. Only within those do scores compare."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.core.errors import FacesiftError
from facesift.core.records import Cause, Floats
from facesift.inference.bundle import CARD_FILE, load_bundle
from facesift.results.copies import COPY_COLUMNS
from facesift.results.measures import Measure
from facesift.results.reader import current_rows
from facesift.storage.store import Store

_HASH_PREFIX = re.compile("[0-9a-f]{4,64}")
_ABOUT = ("model", "model_hash", "settings_id", "settings")


@dataclass(frozen=True, kw_only=True)
class Run:
    model: str
    model_hash: str
    settings_id: str
    settings: str
    rows: pa.Table  # current, in order of uri

    @property
    def title(self) -> str:
        return f"{self.model} ({self.model_hash[:12]}), settings {self.settings_id[:8]}"

    @property
    def key(self) -> tuple[str, str]:
        return self.model_hash, self.settings_id

    @property
    def without_peak(self) -> int:
        """How many scored rows are of format version 1."""
        return int(self.rows["peak_score"].null_count - self.rows["score"].null_count)

    @property
    def has_peaks(self) -> bool:
        return bool(self.rows["peak_score"].null_count < len(self.rows))

    @property
    def is_estimated(self) -> NDArray[np.bool_]:
        return np.asarray(pc.equal(self.rows["cause"], Cause.ESTIMATED.value).fill_null(False))

    def require(self, by: Measure) -> None:
        """For statistics, which must not mix the two measures."""
        if by is Measure.PEAK and self.without_peak:
            raise FacesiftError(
                f"{self.without_peak:,} rows of {self.title} are from before facesift measured "
                "peaks; use --by score, or screen the videos into a new output."
            )

    def column(self, by: Measure) -> pa.ChunkedArray:
        """The mean stands in for a peak that was never measured."""
        return pc.coalesce(self.rows[by.column], self.rows["score"])

    def values(self, by: Measure) -> Floats:
        """NaN where a video is unscored."""
        values: Floats = self.column(by).to_numpy()
        return values


def read_runs(store: Store, columns: Sequence[str] | None = None) -> list[Run]:
    needed = ["model", "settings", "cause", "score", "peak_score", *COPY_COLUMNS]
    return runs_in(current_rows(store, None if columns is None else [*needed, *columns]))


def runs_in(rows: pa.Table) -> list[Run]:
    """The largest first, and of equals the latest."""
    keys = rows.group_by(["model_hash", "settings_id"]).aggregate(
        [("uri", "count"), ("committed_at", "max")]
    )
    order = [("uri_count", "descending"), ("committed_at_max", "descending")]
    runs = []
    for key in keys.sort_by([*order, ("model_hash", "ascending")]).to_pylist():
        own = rows.filter(
            (pc.field("model_hash") == key["model_hash"])
            & (pc.field("settings_id") == key["settings_id"])
        )
        latest = pc.index(own["committed_at"], key["committed_at_max"]).as_py()
        runs.append(run_of(own[latest:], own.sort_by("uri")))
    return runs


def run_of(named_by: pa.Table, rows: pa.Table) -> Run:
    """The first row of `named_by` says which run it is."""
    return Run(**{name: named_by[name][0].as_py() for name in _ABOUT}, rows=rows)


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
