"""Setting a threshold from the user's own labels, or taking one from another output."""

import math
from dataclasses import replace
from datetime import datetime

import numpy as np

from facesift.core.errors import FacesiftError
from facesift.core.settings import options_for
from facesift.evaluation import statistics
from facesift.evaluation.matching import Matched, Reason
from facesift.results.calibrations import Calibration, read_calibrations
from facesift.results.catalog import Catalog
from facesift.results.filters import Measure
from facesift.results.runs import Run
from facesift.storage.store import Store

_LOWEST_FPR = 1e-6


def check_fpr(fpr: float) -> None:
    if not _LOWEST_FPR <= fpr < 1:
        raise FacesiftError(
            f"--fpr must be a share from {_LOWEST_FPR:f} to below 1, such as 0.01 for 1%, "
            f"not {fpr:g}."
        )


def calibrate(
    run: Run,
    matched: Matched,
    by: Measure,
    fpr: float,
    *,
    labels: str,
    store: Store,
    set_by: str,
    set_at: datetime,
) -> Calibration:
    values, is_fake = run.values(by)[matched.places], matched.is_fake
    unjudged = np.nan_to_num(run.values(by)[matched.unjudged], nan=np.inf)
    # A group is one draw. Its highest score stands for it, which errs towards fewer alarms.
    names, members = np.unique(matched.groups[~is_fake], return_inverse=True)
    highest = np.full(len(names), -np.inf)
    np.maximum.at(highest, members, values[~is_fake])
    if len(highest) < statistics.reals_needed(fpr):
        raise FacesiftError(_too_few(len(highest), fpr, matched))
    # The bound is on videos too, and the one group left above it could hold a great many of them.
    threshold = max(
        statistics.threshold_for(reals, fpr, unjudged) for reals in (highest, values[~is_fake])
    )
    if math.isinf(threshold):
        raise FacesiftError(
            f"{np.isinf(unjudged).sum():,} videos of the sample could not be reached by a later "
            "screening, so any of them may be a false alarm. Restore them and screen again, or "
            "draw again without them."
        )
    flagged = values > threshold
    detection = (
        statistics.rate(flagged[is_fake], matched.groups[is_fake]) if is_fake.any() else None
    )
    return Calibration(
        model=run.model,
        model_hash=run.model_hash,
        settings_id=run.settings_id,
        measure=by,
        threshold=threshold,
        fpr=fpr,
        reals=int((~is_fake).sum()),
        reals_flagged=int(flagged[~is_fake].sum()),
        fakes=int(is_fake.sum()),
        fakes_flagged=int(flagged[is_fake].sum()),
        detection_interval_95=list(detection.interval_95 or ()) if detection else None,
        labels=labels,
        calibrated_on=store.location(),
        unjudged=len(unjudged),
        unjudged_flagged=int((unjudged > threshold).sum()),
        estimated=int(run.is_estimated[matched.places].sum()),
        settings=run.settings,
        set_by=set_by,
        set_at=set_at.isoformat(timespec="microseconds"),
        follows_labels=matched.is_of_a_sample,
    )


def _stored_in(source: Store) -> dict[tuple[str, str], Calibration]:
    stored = read_calibrations(source)
    if not stored:
        raise FacesiftError(
            f"{source.location()} has no calibration; run `facesift calibrate` on it with --labels."
        )
    return stored


def runs_to_come(source: Store) -> list[Run]:
    """For an output with no rows yet: one for each calibration that its videos could have."""
    stored = _stored_in(source).values()
    # Format 1 left the settings to the rows.
    of_rows = [] if all(c.settings for c in stored) else Catalog(source, []).runs()
    settings = {c.settings_id: c.settings for c in stored}
    settings |= {run.settings_id: run.settings for run in of_rows}
    runs = [
        Run(model=c.model, model_hash=c.model_hash, settings_id=c.settings_id, settings=own)
        for c in stored
        if options_for(own := settings[c.settings_id])
    ]
    if not runs:
        raise FacesiftError(
            f"The thresholds of {source.location()} are for scores of another release of facesift, "
            "and would flag nothing that this one screens. Screen its videos and calibrate again."
        )
    return runs


def borrow(source: Store, runs: list[Run]) -> dict[tuple[str, str], Calibration]:
    """The calibrations of `source` that are of these runs' models and settings."""
    stored = _stored_in(source)
    if found := [(run, stored[run.key]) for run in runs if run.key in stored]:
        return {r.key: _as_borrowed(each, r) for r, each in found}
    theirs = "; ".join(
        f"{each.model} ({each.model_hash[:12]}), settings {each.settings_id[:8]}"
        for each in stored.values()
    )
    raise FacesiftError(
        f"A threshold holds only for its own model and settings. {source.location()} is "
        f"calibrated for {theirs}, but these results are of "
        f"{'; '.join(run.title for run in runs)}. Screen both alike, or calibrate with --labels."
    )


def _as_borrowed(calibration: Calibration, run: Run) -> Calibration:
    set_at = calibration.set_at or calibration.stored_at
    return replace(calibration, settings=run.settings, set_at=set_at, follows_labels=False)


def _too_few(have: int, fpr: float, matched: Matched) -> str:
    needed = statistics.reals_needed(fpr)
    grouped = " (a group counts once)" if have < (~matched.is_fake).sum() else ""
    message = (
        f"Bounding false alarms at {fpr * 100:g}% takes {needed:,} scored real videos, and the "
        f"labels give {have:,}{grouped}; label {needed - have:,} more"
    )
    if matched.left_out.keys() & {Reason.BY_RANK, Reason.OUT_OF_SAMPLE}:
        message += ", drawn with `facesift report --random N`"
    if matched.left_out.keys() & {Reason.UNMATCHED, Reason.AMBIGUOUS, Reason.CONFLICTING}:
        message += ", or correct those that were left out"
    if have > 1:
        possible = math.ceil(statistics.upper_bound(0, have) * 1e5) / 1e5
        message += f", or settle for --fpr {possible:g}"
    return f"{message}."
