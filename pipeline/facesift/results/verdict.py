"""The one rule that makes a verdict of a row, and the one sentence that says it.

It is applied as rows are read, so a new calibration changes the verdicts of old rows too.
"""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from facesift.core.records import DISTORTIONS, Reason, Status, Verdict
from facesift.inference.bundle import Card
from facesift.results import schema
from facesift.results.calibrations import Calibration, read_calibrations
from facesift.results.cards import read_card
from facesift.results.filters import Measure
from facesift.results.runs import values_of
from facesift.storage.store import Store

JUDGED_BY = (
    *("model_hash", "settings_id", "status", "score", "peak_score", "ceiling_score"),
    *("motion_score", "peak_flaw", "doubt"),
)
_FRESH_S = 2
_REASONS = list(Reason)
_VERDICTS = {Reason.HIGH_SCORE: Verdict.SUSPICIOUS, Reason.LOW_SCORE: Verdict.NO_SIGN}


class Source(StrEnum):
    """Of a row's threshold."""

    MODEL = "model"
    CALIBRATION = "calibration"
    GIVEN = "given"


_THRESHOLD_OF = {
    Source.MODEL: "the model's own threshold of {:.2f}, set for about 5% false alarms",
    Source.CALIBRATION: "your calibrated threshold of {:.2f}",
    Source.GIVEN: "the given threshold of {:.2f}",
}
_FLAWS = {
    Reason.SMALL: "is too small to judge",
    Reason.CUT_OFF: "is cut by the edge of the picture",
    Reason.COVERED: "is partly covered",
    Reason.GRAINY: "is grainy",
    Reason.STYLISED: "looks painted or drawn",
    Reason.LOW_DETAIL: "is compressed, blurred or dark",
    Reason.PIXELATED: "is pixelated",
    Reason.FILTERED: "looks smoothed by a filter",
}
_SENTENCES = {
    Reason.HIGH_SCORE: "Signs of forgery in {peak_who}: it scores {value:.2f}, above {limit}.",
    Reason.LOW_SCORE: "No sign of forgery in the faces: they score {value:.2f}, not above "
    "{limit}.{others}",
    Reason.NOT_READ: "The file was not checked: {detail}.",
    Reason.NO_FACE: "No face was found, and only faces are checked.",
    Reason.NO_THRESHOLD: "It scores {value:.2f}, but this model has no threshold; calibrate it.",
    Reason.NEAR_THRESHOLD: "Too close to call: {doubt_who} scores near {limit}, for a face of "
    "that size and quality.",
    Reason.PARTLY_READ: "A part of the file was not checked, so a low score clears nothing.",
    Reason.UNSAMPLED_GAPS: "Stretches of up to {longest_gap_s:.0f} s were not looked at, so a low "
    "score clears nothing.",
    Reason.NOT_ASSESSED: "An earlier release did not measure whether its faces can be judged; "
    "screen it again.",
    **{flaw: f"A low score clears nothing: {{doubt_who}} {how}." for flaw, how in _FLAWS.items()},
}


@dataclass(frozen=True)
class Judge:
    """A threshold that is `given` comes first, then a calibration, and then the model's card."""

    card_of: Callable[[str], Card | None] = field(compare=False)
    calibrations: Mapping[tuple[str, str], Calibration] = field(default_factory=dict)
    given: float | None = None

    def judged(self, rows: pa.Table) -> pa.Table:
        """With `flagged` and the columns of a verdict, but for the sentence."""
        values, thresholds, sources = self._thresholds(rows)
        is_high, doubt = values > thresholds, _numbers(rows["doubt"])
        is_distorted = _is_in(rows["peak_flaw"], DISTORTIONS)
        ceilings = np.asarray(rows["ceiling_score"], float)
        cases: list[tuple[NDArray[np.bool_], Any]] = [
            (_is_in(rows["status"], [Status.NO_FACE]), Reason.NO_FACE),
            (np.isnan(values), Reason.NOT_READ),
            (is_high & is_distorted, _numbers(rows["peak_flaw"])),
            (is_high, Reason.HIGH_SCORE),
            (doubt >= 0, doubt),
            (np.isnan(thresholds), Reason.NO_THRESHOLD),
            (ceilings > thresholds, Reason.NEAR_THRESHOLD),
        ]
        reasons = np.select(
            [holds for holds, _ in cases],
            [_REASONS.index(why) if isinstance(why, Reason) else why for _, why in cases],
            _REASONS.index(Reason.LOW_SCORE),
        )
        verdicts = [[*Verdict].index(_VERDICTS.get(r, Verdict.CANNOT_TELL)) for r in _REASONS]
        # `flagged` goes by the user's own threshold, and is never false where that clears nothing.
        is_own = sources > [*Source].index(Source.MODEL)
        may_clear = (doubt < 0) | (doubt == _REASONS.index(Reason.NOT_ASSESSED))
        is_known = is_own & ~np.isnan(values) & (is_high | may_clear)
        added = {
            "flagged": pa.array(is_high, mask=~is_known),
            "verdict": _named(np.take(verdicts, reasons), Verdict),
            "reason": _named(reasons, Reason),
            "threshold": pa.array(thresholds, from_pandas=True),
            "threshold_from": _named(sources, Source),
            "judged_value": pa.array(values, from_pandas=True),
        }
        return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | added)

    def of_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """All that an export adds to it, but for `copies`."""
        table = explained(self.judged(schema.as_table([row], *schema.VIDEOS.names)))
        return dict(table.select(["flagged", *schema.VERDICT.names]).to_pylist()[0])

    def _thresholds(self, rows: pa.Table) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """For each row: the value that is judged, its threshold or NaN, and that one's source."""
        values = values_of(rows, Measure.PEAK)
        thresholds, sources = np.full(len(rows), np.nan), np.full(len(rows), -1, np.int8)

        def give(chosen: NDArray[np.bool_], threshold: float | None, source: Source) -> None:
            if threshold is not None:
                thresholds[chosen], sources[chosen] = threshold, [*Source].index(source)

        if self.given is not None:
            give(np.ones(len(rows), bool), self.given, Source.GIVEN)
            return values, thresholds, sources
        moves = np.asarray(rows["motion_score"].is_valid())
        for model in rows["model_hash"].unique().to_pylist():
            if card := self.card_of(model):
                is_own = _is_in(rows["model_hash"], [model])
                give(is_own & moves, card.threshold(with_motion=True), Source.MODEL)
                give(is_own & ~moves, card.threshold(with_motion=False), Source.MODEL)
        for (model, settings), calibration in self.calibrations.items():
            is_own = _is_in(rows["model_hash"], [model]) & _is_in(rows["settings_id"], [settings])
            give(is_own, calibration.threshold, Source.CALIBRATION)
            values = np.where(is_own, values_of(rows, calibration.measure), values)
        return values, thresholds, sources


class Thresholds:
    """Those of an output, for a process that may outlast a `calibrate`. Threads may share it."""

    def __init__(self, store: Store) -> None:
        self._store, self._read_at = store, -math.inf
        self._cards: dict[str, Card | None] = {}
        self._judge = Judge(self.card)

    def card(self, model_hash: str) -> Card | None:
        if not self._cards.get(model_hash):
            self._cards[model_hash] = read_card(self._store, model_hash)
        return self._cards[model_hash]

    def judge(self) -> Judge:
        if time.monotonic() - self._read_at > _FRESH_S:
            self.refresh()
        return self._judge

    def in_force(self) -> Mapping[tuple[str, str], Calibration]:
        """By model hash and settings id."""
        return self.judge().calibrations

    def refresh(self) -> None:
        self._judge = Judge(self.card, read_calibrations(self._store))
        self._read_at = time.monotonic()


def explained(judged: pa.Table) -> pa.Table:
    """With each verdict as a sentence, in `explanation`."""
    names = ["reason", "judged_value", "threshold", "threshold_from", "detail", "longest_gap_s"]
    columns = judged.select([*names, "peak_who", "peak_flaw", "doubt_who", "faces_unclear"]).columns
    sentences = map(_sentence, *(column.to_pylist() for column in columns))
    return judged.append_column("explanation", pa.array(sentences, pa.string()))


def _sentence(
    reason: Reason,
    value: float,
    threshold: float | None,
    source: Source,
    detail: str | None,
    longest_gap_s: float | None,
    peak_who: str | None,
    peak_flaw: Reason | None,
    doubt_who: str | None,
    faces_unclear: int | None,
) -> str:
    if reason in DISTORTIONS and reason == peak_flaw:
        return f"The score says little, high or low: {peak_who} {_FLAWS[reason]}."
    return _SENTENCES[reason].format(
        value=value,
        others=" Some faces in passing or in the background could not be judged."
        * bool(faces_unclear),
        limit=threshold is not None and _THRESHOLD_OF[source].format(threshold),
        detail=detail or "no cause was recorded",
        longest_gap_s=longest_gap_s or 0,
        peak_who=peak_who or "a face",
        doubt_who=doubt_who or "a face",
    )


def _is_in(column: pa.ChunkedArray, values: Iterable[str]) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(column, pa.array(values, pa.string())))


def _numbers(reasons: pa.ChunkedArray) -> NDArray[Any]:
    """Places among the reasons, or -1."""
    return np.asarray(pc.index_in(reasons, pa.array(_REASONS, pa.string())).fill_null(-1))


def _named(places: NDArray[Any], names: type[StrEnum]) -> pa.Array:
    indices = pa.array(places.astype(np.int32), mask=places < 0)
    return pa.DictionaryArray.from_arrays(indices, pa.array(list(names), pa.string()))
