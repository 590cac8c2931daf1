"""`facesift compare`"""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facesift.cli.result_options import MODEL_HELP, By, Dest, SettingsChoice, describe_left_out
from facesift.cli.terminal import Format, printable, say
from facesift.results.filters import Measure

if TYPE_CHECKING:
    from facesift.evaluation.compare import Accuracy, Comparison


def compare(
    dest: Dest,
    model_a: Annotated[str, typer.Argument(metavar="MODEL_A", help=MODEL_HELP)],
    model_b: Annotated[str, typer.Argument(metavar="MODEL_B", help="Likewise.")],
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your labels, to compare accuracy too.")
    ] = None,
    by: By = Measure.PEAK,
    settings: SettingsChoice = None,
    top: Annotated[int, typer.Option(metavar="N", min=0, help="Disagreements to list.")] = 10,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
) -> None:
    """Compare two models on the videos that both have scored."""
    from facesift.evaluation.compare import Pair
    from facesift.evaluation.trained_videos import digests_in
    from facesift.results.calibrations import read_calibrations
    from facesift.results.cards import read_card, weights_named
    from facesift.results.catalog import Catalog
    from facesift.results.footage import Footage
    from facesift.results.queries import open_results, read_runs

    store = open_results(dest)
    first, second = weights_named(model_a, store), weights_named(model_b, store)
    pair = Pair(read_runs(Catalog(store, ["verdict"])), first, second, settings)
    comparison = pair.compare(by, top, read_calibrations(store))
    if labels is not None:
        cards = [read_card(store, run.model_hash) for run in (pair.a, pair.b)]
        matched = pair.match(labels, digests_in(*cards), Footage(store).families)
        for line in describe_left_out(matched):
            print(printable(line), file=sys.stderr if form is Format.JSON else sys.stdout)
        comparison = replace(comparison, accuracy=pair.accuracy(matched, by))
    if form is Format.JSON:
        print(json.dumps(asdict(comparison), indent=2))
        return
    for letter, run, side in (("A", pair.a, comparison.a), ("B", pair.b, comparison.b)):
        alone = f"; it alone scored {side.scored_alone:,} more" if side.scored_alone else ""
        say(f"{letter}: {run.title}{alone}")
        if side.estimated:
            say(f"   {side.estimated:,} of its scores are estimates from embeddings.")
    if pair.a.settings_id != pair.b.settings_id:
        say("Their settings differ, which may account for some of what follows.")
    _show_agreement(comparison)
    say()
    if comparison.accuracy:
        _show_accuracy(comparison.accuracy)
    else:
        say("Agreement does not say which is right. For that, give --labels FILE.")


def _show_agreement(comparison: "Comparison") -> None:
    correlation = comparison.rank_correlation
    say()
    say(f"Videos that both scored: {comparison.videos:,}, ranked by {comparison.measure}")
    say(f"Rank correlation: {'undefined' if correlation is None else f'{correlation:.3f}'}")
    say(f"In the top {comparison.top:,} of both: {comparison.top_shared:,}")
    if cells := comparison.flagged:
        say(
            f"Flagged by both: {cells['both']:,}; only A: {cells['only_a']:,}; "
            f"only B: {cells['only_b']:,}; neither: {cells['neither']:,}"
        )
    if comparison.disagreements:
        say()
        say("Largest disagreements, by percentile, because two models' scores do not compare:")
        say(f"{'A':>6} {'':7}  {'B':>6} {'':7}  video")
    for each in comparison.disagreements:
        sides = zip(each.percentiles, each.scores, strict=True)
        say("".join(f"{place:6.1f} ({score:5.3f})  " for place, score in sides) + each.uri)


def _show_accuracy(accuracy: "Accuracy") -> None:
    say(f"AUC on {accuracy.reals:,} real and {accuracy.fakes:,} fake videos:")
    say(f"  A      {accuracy.auc_a: .3f}")
    say(f"  B      {accuracy.auc_b: .3f}")
    say(f"  B - A  {accuracy.b_minus_a:+.3f}")
    match accuracy.b_minus_a.interval_95:
        case None:
            say("No paired interval: it takes ten videos of each class, and some variation.")
        case (low, high) if low > 0 or high < 0:
            say(f"{'B' if low > 0 else 'A'} ranks videos like these better.")
        case _:
            say("These labels do not show that either is better.")
