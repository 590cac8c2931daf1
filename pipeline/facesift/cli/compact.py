"""`facesift compact`"""

from typing import Annotated

import typer

from facesift.cli.terminal import say


def compact(dest: Annotated[str, typer.Argument(help="What was --output.")]) -> None:
    """Merge small result files and drop rows that are no longer current. It is safe to kill."""
    from facesift.results.compaction import compact
    from facesift.results.reader import open_results

    for table, done in compact(open_results(dest)).items():
        say(
            f"{table}: {done.files_before:,} files into {done.files_after:,}; "
            f"{done.rows_kept:,} rows kept, {done.rows_dropped:,} dropped"
        )
