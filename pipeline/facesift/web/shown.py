"""What the report and the review pages both make of rows."""

from collections.abc import Mapping
from typing import Any

from facesift.core.provenance import describe
from facesift.inference.bundle import Card

HISTOGRAM_BINS = 40
_AS_THEY_ARE = [
    "uri",
    "version",
    "partial",
    "detail",
    "frames_sampled",
    "frames_scored",
    "faces_scored",
    "tracks",
    "peak_track",
    "flagged",
    "copies",
]
_DECIMALS = {
    "score": 3,
    "peak_score": 3,
    "appearance_score": 3,
    "motion_score": 3,
    "peak_start_s": 2,
    "peak_end_s": 2,
    "duration_s": 1,
    "covered_s": 1,
    "longest_gap_s": 1,
    "face_px": 0,
}
SHOWN_COLUMNS = [*_AS_THEY_ARE, *_DECIMALS, "provenance"]


def as_shown(row: Mapping[str, Any]) -> dict[str, Any]:
    """A video as the pages' scripts take it."""
    return (
        {name: row[name] for name in _AS_THEY_ARE}
        | {name: row[name] and round(row[name], places) for name, places in _DECIMALS.items()}
        | {"provenance": describe(row["provenance"])}
    )


def real_quantiles(card: Card | None) -> dict[str, list[tuple[float, float]]]:
    """What the pages' scripts set a score against."""
    cases = {"still": False, "moving": True}
    return {name: card.real_quantiles(with_motion=cases[name]) if card else [] for name in cases}
