"""`facesift calibrate`"""

import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facesift.cli.result_options import (
    By,
    Dest,
    ModelChoice,
    SettingsChoice,
    describe_left_out,
    show_calibration,
)
from facesift.cli.terminal import say, user_name
from facesift.core.errors import FacesiftError
from facesift.results.filters import Measure

if TYPE_CHECKING:
    from facesift.results.calibrations import Calibration
    from facesift.results.runs import Run
    from facesift.storage.store import Store

_DEFAULT_FPR = 0.01


def calibrate(
    dest: Dest,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="CSV with a path and a label column.")
    ] = None,
    fpr: Annotated[
        float, typer.Option(metavar="SHARE", help="The most false alarms to allow: 0.01 is 1%.")
    ] = _DEFAULT_FPR,
    by: By = Measure.PEAK,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="OTHER_DEST", help="Take its thresholds, with no labels."),
    ] = None,
    model: ModelChoice = None,
    settings: SettingsChoice = None,
) -> None:
    """Set the threshold above which videos are flagged, from your own labelled videos."""
    from facesift.evaluation.calibrate import check_fpr

    if (labels is None) == (source is None):
        raise FacesiftError("Give either --labels FILE, or --from a calibrated results folder.")
    if source is not None and (fpr, by) != (_DEFAULT_FPR, Measure.PEAK):
        raise FacesiftError("--from takes a threshold as it is; leave out --fpr and --by.")
    check_fpr(fpr)
    if labels is not None:
        _from_labels(dest, labels, model, settings, by, fpr)
    else:
        _from_output(dest, source or ".", model, settings)
    say(f"It now decides the verdicts here: facesift results {shlex.quote(dest)} --flagged")


def _from_output(dest: str, source: str, model: str | None, settings: str | None) -> None:
    from facesift.core.settings import options_for
    from facesift.evaluation.calibrate import borrow, runs_to_come
    from facesift.results.cards import weights_named
    from facesift.results.catalog import Catalog
    from facesift.results.queries import open_results, read_runs
    from facesift.results.runs import select_runs
    from facesift.results.writer import prepare_output
    from facesift.storage.store import open_store

    store, lender = open_store(dest), open_store(source)
    present = read_runs(Catalog(open_results(dest), [])) if store.names("") else []
    runs = select_runs(
        present or runs_to_come(lender), weights_named(model, store, lender), settings
    )
    if not present:
        prepare_output(store)
    borrowed = borrow(lender, runs)
    for run in runs:
        say(f"Model {run.title}")
        if calibration := borrowed.get(run.key):
            say(f"Calibrated on {calibration.calibrated_on}; it holds only for videos like those.")
            if not present:
                say(f"Screen with:  {options_for(run.settings)}")
            _keep(store, run, calibration)
        else:
            say(f"Not calibrated. {lender.location()} has no threshold for these settings.")
            say()


def _from_labels(
    dest: str, labels: Path, model: str | None, settings: str | None, by: Measure, fpr: float
) -> None:
    from facesift.evaluation.calibrate import calibrate
    from facesift.evaluation.matching import match_labels
    from facesift.evaluation.trained_videos import digests_in
    from facesift.results.cards import read_card, weights_named
    from facesift.results.catalog import Catalog
    from facesift.results.footage import Footage
    from facesift.results.queries import open_results, read_runs
    from facesift.results.runs import every_uri, select_runs

    store, now = open_results(dest), datetime.now(UTC)
    all_runs = read_runs(Catalog(store, []))
    runs, known = select_runs(all_runs, weights_named(model, store), settings), every_uri(all_runs)
    failures, families = [], Footage(store).families
    for run in runs:
        matched = match_labels(
            labels, run.rows, known, digests_in(read_card(store, run.model_hash)), families
        )
        say(f"Model {run.title}")
        for line in describe_left_out(matched):
            say(line)
        try:
            calibration = calibrate(
                run,
                matched,
                by,
                fpr,
                labels=labels.name,
                store=store,
                set_by=user_name(),
                set_at=now,
            )
        except FacesiftError as error:
            failures.append(error)
            if len(runs) > 1:
                say(f"Not calibrated. {error}")
                say()
        else:
            _keep(store, run, calibration)
    if len(failures) == len(runs):
        raise failures[0]


def _keep(store: "Store", run: "Run", calibration: "Calibration") -> None:
    from facesift.results import audit
    from facesift.results.calibrations import save_calibration

    save_calibration(store, calibration)
    audit.record(store, "threshold", user_name(), run=run.id, threshold=calibration.threshold)
    show_calibration(calibration)
    if not run.videos:
        say(f"Here:         {store.location()} has no videos yet")
        say()
        return
    flagged = (run.values(calibration.measure) > calibration.threshold).sum()
    say(f"Here:         {flagged:,} of {run.scored:,} scored videos are flagged")
    if estimated := run.is_estimated.sum():
        say(f"Estimates:    {estimated:,} scores here are from embeddings; `screen` replaces them")
    say()
