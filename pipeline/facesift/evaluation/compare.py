"""Two models on the same videos."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from facesift.core.errors import FacesiftError
from facesift.core.records import Floats
from facesift.evaluation import statistics
from facesift.evaluation.matching import Families, Matched, match_labels
from facesift.evaluation.statistics import Estimate
from facesift.results.calibrations import Calibration
from facesift.results.filters import Measure
from facesift.results.runs import Run, every_uri, select_runs

_TOP_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Side:
    model: str
    model_hash: str
    settings_id: str
    scored_alone: int  # videos that the other has not scored, or not in that version
    estimated: int  # of those that both scored: from embeddings, and not by screening


@dataclass(frozen=True, kw_only=True)
class Disagreement:
    uri: str
    scores: tuple[float, float]
    percentiles: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    reals: int
    fakes: int
    auc_a: Estimate
    auc_b: Estimate
    b_minus_a: Estimate


@dataclass(frozen=True, kw_only=True)
class Comparison:
    a: Side
    b: Side
    measure: Measure
    videos: int
    rank_correlation: float | None  # Spearman's; None if a model gives every video one score
    top: int
    top_shared: int
    flagged: dict[str, int] | None  # if both are calibrated
    disagreements: list[Disagreement]
    accuracy: Accuracy | None = None


class Pair:
    """Both runs, cut to the videos that both scored in the same version."""

    def __init__(self, runs: list[Run], first: str, second: str, settings: str | None) -> None:
        self._runs = runs
        self.whole_a, self.whole_b = _choose(runs, first, second, settings)
        a, b = (
            run.rows.select(["uri", "version"])
            .append_column(name, [np.arange(len(run.rows))])
            .filter(pc.is_valid(run.rows["score"]))
            for name, run in (("a", self.whole_a), ("b", self.whole_b))
        )
        shared = a.join(b, ["uri", "version"], join_type="inner").sort_by("a")
        if not len(shared):
            raise FacesiftError(
                f"No video was scored by both {self.whole_a.title} and {self.whole_b.title}; "
                "screen the same videos with both."
            )
        self._places = shared["a"].to_numpy()
        self._alone = len(a) - len(shared), len(b) - len(shared)
        self.a = replace(self.whole_a, rows=self.whole_a.rows.take(shared["a"]))
        self.b = replace(self.whole_b, rows=self.whole_b.rows.take(shared["b"]))

    def compare(
        self, by: Measure, listed: int, calibrations: dict[tuple[str, str], Calibration]
    ) -> Comparison:
        values = self.a.values(by), self.b.values(by)
        a, b = map(statistics.percentiles, values)
        top = max(1, round(len(a) * _TOP_SHARE))
        sides = [
            Side(
                model=run.model,
                model_hash=run.model_hash,
                settings_id=run.settings_id,
                scored_alone=alone,
                estimated=int(run.is_estimated.sum()),
            )
            for run, alone in zip((self.a, self.b), self._alone, strict=True)
        ]
        return Comparison(
            a=sides[0],
            b=sides[1],
            measure=by,
            videos=len(a),
            rank_correlation=float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else None,
            top=top,
            top_shared=len(_highest(a, top) & _highest(b, top)),
            flagged=self._flagged(calibrations),
            disagreements=[
                Disagreement(
                    uri=self.a.rows["uri"][at].as_py(),
                    scores=(float(values[0][at]), float(values[1][at])),
                    percentiles=(float(a[at]), float(b[at])),
                )
                for at in np.argsort(-abs(a - b), kind="stable")[:listed].tolist()
                if a[at] != b[at]
            ],
        )

    def match(self, labels: Path, trained_on: set[str], families: Families) -> Matched:
        rows = self.whole_a.rows
        shared = np.isin(np.arange(len(rows)), self._places)
        scores = pc.if_else(shared, rows["score"], None)
        rows = rows.drop_columns("score").append_column("score", scores)
        matched = match_labels(labels, rows, every_uri(self._runs), trained_on, families)
        places, unjudged = map(self._places.searchsorted, (matched.places, matched.unjudged))
        return replace(matched, places=places, unjudged=unjudged)

    def accuracy(self, matched: Matched, by: Measure) -> Accuracy:
        fakes, reals = int(matched.is_fake.sum()), int((~matched.is_fake).sum())
        if not fakes or not reals:
            raise FacesiftError(
                f"An AUC needs real and fake videos that both models scored, and the labels give "
                f"{reals:,} real and {fakes:,} fake; label more."
            )
        a, b = (run.values(by)[matched.places] for run in (self.a, self.b))
        auc_a, auc_b, gain = statistics.compare_aucs(a, b, matched.is_fake, matched.groups)
        return Accuracy(reals=reals, fakes=fakes, auc_a=auc_a, auc_b=auc_b, b_minus_a=gain)

    def _flagged(self, calibrations: dict[tuple[str, str], Calibration]) -> dict[str, int] | None:
        if self.a.key not in calibrations or self.b.key not in calibrations:
            return None
        a, b = (np.asarray(run.rows["flagged"].fill_null(False)) for run in (self.a, self.b))
        cells = {"both": a & b, "only_a": a & ~b, "only_b": ~a & b, "neither": ~a & ~b}
        return {name: int(cell.sum()) for name, cell in cells.items()}


def _choose(runs: list[Run], first: str, second: str, settings: str | None) -> tuple[Run, Run]:
    """The largest two runs that have the same settings, or failing that the largest two."""
    sides = [select_runs(runs, model, settings) for model in (first, second)]
    for model, side in zip((first, second), sides, strict=True):
        if len(hashes := {run.model_hash[:12] for run in side}) > 1:
            raise FacesiftError(
                f"{model!r} names several sets of weights here; give one's hash: "
                f"{', '.join(sorted(hashes))}."
            )
    if sides[0][0].model_hash == sides[1][0].model_hash:
        raise FacesiftError(f"{first!r} and {second!r} are the same weights; name two models.")
    a, b = max(
        product(*sides),
        key=lambda two: (two[0].settings_id == two[1].settings_id, min(len(r.rows) for r in two)),
    )
    return a, b


def _highest(values: Floats, count: int) -> set[int]:
    return set(np.argsort(-values, kind="stable")[:count].tolist())
