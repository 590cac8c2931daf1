"""The commands that read a results folder."""

from collections.abc import Callable

from facesift.cli.review import calibrate, compare, report, results

COMMANDS: list[Callable[..., None]] = [
    results.results,
    report.report,
    calibrate.calibrate,
    compare.compare,
]
