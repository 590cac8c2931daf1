"""`facesift rerank`"""

import shlex
import sys
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from facesift.cli.result_options import Dest
from facesift.cli.terminal import say, saying_if_stopped
from facesift.inference.bundle import load_bundle


def rerank(
    dest: Dest,
    model: Annotated[
        str, typer.Option("--model", metavar="BUNDLE", help="What `facesift learn` wrote.")
    ],
) -> None:
    """Rank an output anew with a learned model, from its embeddings and with no video read."""
    from facesift.evaluation.learning import reranking
    from facesift.results.reader import open_results

    where = shlex.join([dest, "--model", model])
    store, bundle = open_results(dest), load_bundle(model)
    with (
        saying_if_stopped(f"To rank the rest: facesift rerank {where}"),
        Progress(
            console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
        ) as bar,
    ):
        task = bar.add_task("Ranking", total=None)
        done = reranking.rerank(
            store, bundle, lambda now, total: bar.update(task, completed=now, total=total)
        )
    say(
        f"Ranked anew: {done.estimated:,} videos, estimated from embeddings. "
        f"Unscored as before: {done.unscored:,}. Already up to date: {done.up_to_date:,}."
    )
    if done.lost:
        say(f"Not ranked, because their faces or embeddings are lost: {done.lost:,}; screen them.")
    say(f"See the ranking: facesift results {where}")
