"""`facesift learn` and `rerank`"""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from facesift.cli.result_options import Dest, SettingsChoice, describe_left_out
from facesift.cli.terminal import say, saying_if_stopped
from facesift.core.errors import FacesiftError
from facesift.evaluation.labels import read_labels
from facesift.inference.bundle import load_bundle

if TYPE_CHECKING:
    from facesift.evaluation.learning.learn import Lesson

NOT_BETTER = 3  # the exit code


def learn(
    dest: Dest,
    labels: Annotated[
        Path, typer.Option(metavar="FILE", help="CSV with a path and a label column.")
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="BUNDLE", help="The new model's folder.")
    ],
    model: Annotated[
        str | None,
        typer.Option(
            "--model", metavar="MODEL", help="What to start from: a built-in name, or a bundle."
        ),
    ] = None,
    settings: SettingsChoice = None,
    ranks_anew: Annotated[
        bool, typer.Option("--rerank/--no-rerank", help="Also rank DEST anew with the new model.")
    ] = True,
) -> None:
    """Fit a model to your labels, and keep it if it likely ranks better. If not, exit with 3."""
    from facesift.evaluation.learning.learn import check_output, gather, learn
    from facesift.results.queries import open_results

    if "://" in output or not output:
        raise FacesiftError("A bundle is written on this machine; give --output a new folder.")
    check_output(folder := Path(output))
    store, given = open_results(dest), read_labels(labels)
    lesson = gather(store, given, model=model, settings=settings, beside=labels.parent)
    _describe(lesson)
    outcome = learn(lesson, folder)
    say(f"AUC before: {outcome.measured.before:.3f}")
    say(f"AUC after:  {outcome.measured.after:.3f}, on groups that it did not learn from")
    say(f"Gain:       {outcome.measured.gain:+.3f}")
    if lesson.not_at_random:
        say(
            f"{lesson.not_at_random:,} labels were not drawn at random. These figures are of the "
            "order among the labelled videos, and not of the archive; labels drawn by the old "
            "model's rank make it look worse than it is."
        )
    say(outcome.measured.conclusion)
    if not outcome.bundle:
        say("Nothing was written. Keep the old model, or label more.")
        raise typer.Exit(NOT_BETTER)
    say(f"Wrote {output}. Thresholds do not carry over; calibrate it on other labels.")
    # By its whole path, since its folder may have a built-in model's name.
    bundle = str(outcome.bundle.path)
    if ranks_anew:
        rerank(dest, bundle)
    else:
        say(f"To rank anew: facesift rerank {shlex.join([dest, '--model', bundle])}")


def _describe(lesson: "Lesson") -> None:
    say(f"Model {lesson.run.title}")
    for line in describe_left_out(lesson.matched):
        say(line)
    if lesson.lost:
        say(f"Left out, labels of videos whose faces or embeddings are lost: {lesson.lost:,}")
    counts = lesson.counts
    say(f"Labels:     {counts.reals:,} real and {counts.fakes:,} fake, in {counts.groups:,} groups")


def rerank(
    dest: Dest,
    model: Annotated[
        str, typer.Option("--model", metavar="BUNDLE", help="What `facesift learn` wrote.")
    ],
) -> None:
    """Rank an output anew with a learned model, from its embeddings and with no video read."""
    from facesift.evaluation.learning import reranking
    from facesift.results.queries import open_results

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
