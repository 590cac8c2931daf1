"""`facesift results`"""

import sys
from collections.abc import Iterable
from enum import StrEnum
from itertools import groupby
from typing import Annotated, Any

import typer

from facesift.cli.terminal import say


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def results(
    dest: Annotated[str, typer.Argument(help="The folder that was --output.")],
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
) -> None:
    """Show the current result of every video, highest score first."""
    from facesift.results import export
    from facesift.results.reader import read_results

    table = read_results(dest)
    if form is Format.CSV:
        export.write_csv(table, sys.stdout)
    elif form is Format.JSON:
        export.write_json(table, sys.stdout)
    elif table.num_rows:
        # Scores of different models or settings do not compare. The sort keeps the ranking.
        order = [(column, "ascending") for column in ("model", "model_hash", "settings_id")]
        _show(export.iterate(table.sort_by(order)))
    else:
        say("No video has a result yet.")


def _show(rows: Iterable[dict[str, Any]]) -> None:
    for heading, group in groupby(rows, _heading):
        say(heading)
        say(f"{'rank':>6}  score  {'status':11}  {'frames':>7}  video")
        for rank, row in enumerate(group, 1):
            ranked = f"{'-':>6}  {'-':>5}"
            if row["score"] is not None:
                ranked = f"{rank:6}  {row['score']:5.3f}"
            frames = f"{row['frames_scored']}/{row['frames_sampled']}"
            remark = f"  ({'partial: ' * row['partial']}{row['detail']})" if row["detail"] else ""
            say(f"{ranked}  {row['status']:11}  {frames:>7}  {row['uri']}{remark}")
        say()


def _heading(row: dict[str, Any]) -> str:
    return f"Model {row['model']} ({row['model_hash'][:12]}), settings {row['settings']}"
