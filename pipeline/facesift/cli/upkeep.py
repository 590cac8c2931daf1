"""`facesift compact` and `repair`"""

from facesift.cli.result_options import Dest
from facesift.cli.terminal import say


def compact(dest: Dest) -> None:
    """Merge small result files and drop rows that are no longer current. It is safe to kill."""
    from facesift.results.compaction import compact
    from facesift.results.queries import open_results

    for table, done in compact(open_results(dest)).items():
        say(
            f"{table}: {done.files_before:,} files into {done.files_after:,}; "
            f"{done.rows_kept:,} rows kept, {done.rows_dropped:,} dropped"
        )


def repair(dest: Dest) -> None:
    """Check every file, and set the damaged ones aside. The next screening fills the gaps."""
    from facesift.results import schema
    from facesift.results.calibrations import calibration_names, read_calibration
    from facesift.results.cards import card_names, read_card
    from facesift.results.queries import open_results
    from facesift.results.repair import repair, set_aside

    store = open_results(dest)
    done = repair(store)
    cards = set_aside(
        store,
        schema.CARDS_FOLDER,
        card_names(store),
        lambda name: read_card(store, name.removesuffix(".json")),
    )
    thresholds = set_aside(
        store,
        schema.CALIBRATIONS_FOLDER,
        calibration_names(store),
        lambda name: read_calibration(store, name),
    )
    damaged = [*done.set_aside, *cards, *thresholds]
    say(f"Damaged files: {len(damaged):,}")
    for name in damaged:
        say(f"  {name}, now in {store.location(schema.DAMAGED_FOLDER)}")
    if done.withdrawn:
        say(f"Rows that keep their scores, but have lost their faces: {done.withdrawn:,}")
    labels = [name for name in done.set_aside if name.startswith(schema.LABELS_FOLDER)]
    if labels:
        say("Labels were among them. Restore those files from a copy, or label the videos again.")
    if len(done.set_aside) > len(labels) or cards or done.withdrawn:
        say("Run `facesift screen` on all of this output's inputs; it does only what was lost.")
    if thresholds:
        say("Run `facesift calibrate` again: an earlier threshold, or none, is now in force.")
