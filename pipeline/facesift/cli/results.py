"""`facesift results`"""

import sys
from collections.abc import Container, Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from facesift.cli.result_options import By, Dest, ModelChoice, SettingsChoice, show_calibration
from facesift.cli.terminal import printable, say
from facesift.core.errors import FacesiftError
from facesift.core.provenance import describe
from facesift.core.records import Status
from facesift.inference.bundle import Card
from facesift.results.measures import Measure

if TYPE_CHECKING:
    from facesift.results.runs import Run


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def results(
    dest: Dest,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
    status: Annotated[
        list[Status] | None, typer.Option(case_sensitive=False, help="Only this; repeatable.")
    ] = None,
    model: ModelChoice = None,
    settings: SettingsChoice = None,
    by: By = Measure.SCORE,
    min_score: Annotated[float | None, typer.Option(metavar="X", help="At least this.")] = None,
    max_score: Annotated[float | None, typer.Option(metavar="X", help="At most this.")] = None,
    flagged: Annotated[
        bool, typer.Option("--flagged", help="Only those above the calibrated threshold.")
    ] = False,
    top: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The first N of each model and settings.")
    ] = None,
) -> None:
    """Show the current result of every video, highest score first."""
    from facesift.results import export
    from facesift.results.calibrations import read_calibrations
    from facesift.results.cards import read_card, weights_named
    from facesift.results.list_columns import with_list_columns
    from facesift.results.queries import Query, exported
    from facesift.results.reader import open_results
    from facesift.results.runs import select_runs

    query = Query(
        by=by,
        statuses=status or [],
        lowest=min_score,
        highest=max_score,
        flagged=flagged,
        top=top,
        copies_once=form is Format.TABLE,
    )
    store = open_results(dest)
    calibrations = read_calibrations(store)
    answers = {answer.run.key: answer for answer in query.ask(store, calibrations)}
    runs = [answer.run for answer in answers.values()]
    runs = select_runs(runs, weights_named(model, store), settings) if runs else []
    if flagged:
        runs = _calibrated(runs, calibrations)
    if form is not Format.TABLE:
        write = export.write_csv if form is Format.CSV else export.write_json
        write(exported(store, [run.rows for run in runs]), sys.stdout)
        return
    if not runs:
        say("No video has a result yet.")
    for run in runs:
        answer = answers[run.key]
        rows, listed = with_list_columns(store, run.rows.drop_columns("value"))
        say(f"Model {run.title} {run.settings}")
        if run.key in calibrations:
            show_calibration(calibrations[run.key])
        if len(rows):
            _show(export.iterate(rows), listed, read_card(store, run.model_hash))
        else:
            say(f"None of its {answer.videos:,} videos passes the filters.")
        if hidden := answer.unscored - rows["score"].null_count:
            say(f"Unscored videos, which were not checked and are not listed here: {hidden:,}.")
        say()


def _calibrated(runs: list["Run"], thresholds: Container[tuple[str, str]]) -> list["Run"]:
    """An empty list of flagged videos must not pass for a clean archive."""
    if without := "; ".join(run.title for run in runs if run.key not in thresholds):
        message = f"No threshold flags or clears the videos of {without}; run `facesift calibrate`."
        if not any(run.key in thresholds for run in runs):
            raise FacesiftError(message)
        print(printable(message), file=sys.stderr)
    return [run for run in runs if run.key in thresholds]


def _show(rows: Iterable[dict[str, Any]], listed: list[str], card: Card | None) -> None:
    say(f"{'rank':>6}  score   peak  {'at':15}  {'status':11}  {'frames':>7}  video")
    for row in rows:
        ranked, peak = f"{'-':>6}  {'-':>5}", f"{'-':>5}  {'-':15}"
        if row["score"] is not None:
            ranked = f"{row['rank']:6}  {row['score']:5.3f}"
        if row["peak_score"] is not None:
            start_s, end_s = row["peak_start_s"], row["peak_end_s"]
            when = "still" if start_s is None else f"{start_s:.1f}-{end_s:.1f} s"
            peak = f"{row['peak_score']:5.3f}  {when:15}"
        status = "FLAGGED" if row["flagged"] else row["status"]
        frames = f"{row['frames_scored']}/{row['frames_sampled']}"
        remark = f"  ({'partial: ' * row['partial']}{row['detail']})" if row["detail"] else ""
        with_motion = row["motion_score"] is not None
        if standing := card and card.standing(row["score"], with_motion=with_motion):
            remark += f"  ({standing})"
        if row["copies"] > 1:
            remark += f"  ({row['copies']:,} copies)"
        remark += "".join(f"  {name}={row[name]}" for name in listed if row[name])
        say(f"{ranked}  {peak}  {status:11}  {frames:>7}  {row['uri']}{remark}")
        if marker := describe(row["provenance"]):
            say(f"{'':8}{marker}")
