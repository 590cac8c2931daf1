"""`facesift results`"""

import sys
from collections.abc import Container, Iterable
from dataclasses import fields
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from facesift.cli.job_options import with_options
from facesift.cli.result_options import By, Dest, ModelChoice, SettingsChoice, show_calibration
from facesift.cli.terminal import printable, say
from facesift.core.errors import FacesiftError
from facesift.inference.bundle import Card
from facesift.provenance.wording import describe
from facesift.results.filters import Filters, Measure

if TYPE_CHECKING:
    from facesift.results.runs import Run


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def _option(name: str, kind: Any, text: str) -> Any:
    return Annotated[
        kind, typer.Option(f"--{name.replace('_', '-')}", help=text, case_sensitive=False)
    ]


@with_options(
    {f.name: (_option(f.name, f.type, f.metadata["help"]), f.default) for f in fields(Filters)}
)
def results(
    dest: Dest,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
    model: ModelChoice = None,
    settings: SettingsChoice = None,
    by: By = Measure.SCORE,
    top: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The first N of each model and settings.")
    ] = None,
    **given: Any,
) -> None:
    """Show the current result of every video, highest score first."""
    from facesift.results import export
    from facesift.results.calibrations import read_calibrations
    from facesift.results.cards import read_card, weights_named
    from facesift.results.catalog import Catalog
    from facesift.results.list_columns import with_list_columns
    from facesift.results.queries import Ranking, as_one_export, open_results
    from facesift.results.rewriting import until_done
    from facesift.results.runs import select_runs

    filters, store = _checked(Filters(**given)), open_results(dest)
    ranking = Ranking(by=by, conditions=filters.conditions(), copies_once=form is Format.TABLE)

    def read() -> list["Run"]:
        catalog = Catalog(store, ["flagged", *ranking.columns])
        if runs := catalog.runs():
            runs = select_runs(runs, weights_named(model, store), settings)
        runs = _calibrated(runs, calibrations) if filters.flagged else runs
        return [ranking.top_of(run, catalog, top) for run in runs]

    calibrations = read_calibrations(store)
    runs = until_done(read)
    if form is not Format.TABLE:
        write = export.write_csv if form is Format.CSV else export.write_json
        write(as_one_export(store, runs), sys.stdout)
        return
    if not runs:
        say("No video has a result yet.")
    for run in runs:
        rows, listed = with_list_columns(store, run.rows.drop_columns("value"))
        say(f"Model {run.title} {run.settings}")
        if run.key in calibrations:
            show_calibration(calibrations[run.key])
        if len(rows):
            _show(export.iterate(rows), listed, read_card(store, run.model_hash))
        else:
            say(f"None of its {run.videos:,} videos passes the filters.")
        if hidden := run.videos - run.scored - rows["score"].null_count:
            say(f"Unscored videos, which were not checked and are not listed here: {hidden:,}.")
        say()


def _checked(filters: Filters) -> Filters:
    for option, bound in (("--min-score", filters.min_score), ("--max-score", filters.max_score)):
        if bound is not None and not 0 <= bound <= 1:
            raise FacesiftError(f"{option} must be from 0 to 1, not {bound:g}.")
    if filters.max_score is not None and (filters.min_score or 0) > filters.max_score:
        raise FacesiftError("--min-score is above --max-score; swap them.")
    return filters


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
        if standing := card and card.among_reals(row["score"], with_motion=with_motion):
            remark += f"  ({standing})"
        if row["copies"] > 1:
            remark += f"  ({row['copies']:,} copies)"
        remark += "".join(f"  {name}={row[name]}" for name in listed if row[name])
        say(f"{ranked}  {peak}  {status:11}  {frames:>7}  {row['uri']}{remark}")
        if marker := describe(row["provenance"]):
            say(f"{'':8}{marker}")
