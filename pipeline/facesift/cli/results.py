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
from facesift.core.records import Reason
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
    by: By = Measure.PEAK,
    top: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The first N of each model and settings.")
    ] = None,
    **given: Any,
) -> None:
    """Show the verdict of every video, the most suspicious first."""
    from facesift.results import export
    from facesift.results.calibrations import read_calibrations
    from facesift.results.cards import weights_named
    from facesift.results.catalog import Catalog
    from facesift.results.list_columns import with_list_columns
    from facesift.results.queries import Ranking, as_one_export, open_results
    from facesift.results.rewriting import until_done
    from facesift.results.runs import select_runs

    filters, store = _checked(Filters(**given)), open_results(dest)
    ranking = Ranking(by=by, conditions=filters.conditions(), copies_once=form is Format.TABLE)

    def read() -> list["Run"]:
        catalog = Catalog(store, ["verdict", *ranking.columns])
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
            _show(export.iterate(rows), listed)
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


def _show(rows: Iterable[dict[str, Any]], listed: list[str]) -> None:
    say(f"{'rank':>6}  {'verdict':11}   peak  score  video")
    for row in rows:
        rank, peak, score = "-", "-", "-"
        if row["score"] is not None:
            rank, score = row["rank"], f"{row['score']:.3f}"
            peak = "-" if row["peak_score"] is None else f"{row['peak_score']:.3f}"
        remarks = [
            "FLAGGED" * bool(row["flagged"]),
            f"{row['copies']:,} copies" * (row["copies"] > 1),
        ]
        if row["reason"] != Reason.NOT_READ:  # whose sentence has the detail
            remarks.append(row["detail"] and "partial: " * row["partial"] + row["detail"])
        remark = "".join(f"  ({each})" for each in remarks if each)
        remark += "".join(f"  {name}={row[name]}" for name in listed if row[name])
        say(f"{rank:>6}  {row['verdict']:11}  {peak:>5}  {score:>5}  {row['uri']}{remark}")
        if row["reason"] != Reason.LOW_SCORE:
            say(f"{'':8}{row['explanation']}")
        if marker := describe(row["provenance"]):
            say(f"{'':8}{marker}")
