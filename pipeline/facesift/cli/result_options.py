"""What the commands that read results share."""

from typing import TYPE_CHECKING, Annotated

import typer

from facesift.cli.terminal import say
from facesift.evaluation.labels import FAKE
from facesift.results.filters import Measure

if TYPE_CHECKING:
    from facesift.evaluation.matching import Matched
    from facesift.results.calibrations import Calibration

MODEL_HELP = "A name, Triton's NAME:VERSION, the start of a hash, or a bundle's folder."
_LABELS_SHOWN = 20

Dest = Annotated[str, typer.Argument(metavar="DEST", help="The folder that was --output.")]
ModelChoice = Annotated[
    str | None, typer.Option("--model", metavar="MODEL", help=f"Only this model. {MODEL_HELP}")
]
SettingsChoice = Annotated[
    str | None,
    typer.Option("--settings", metavar="ID", help="Only the settings whose id starts so."),
]
By = Annotated[
    Measure,
    typer.Option(
        "--by",
        case_sensitive=False,
        help="peak is a video's most suspicious stretch; score is its mean.",
    ),
]


def show_calibration(calibration: "Calibration") -> None:
    say(f"Flagged:      {calibration.rule}")
    say(f"False alarms: {calibration.false_alarms}")
    say(f"Detection:    {calibration.detection}")
    say(f"Set:          {calibration.origin}")


def describe_left_out(matched: "Matched") -> list[str]:
    """Every label that the user could put right, and a count of the others."""
    from facesift.evaluation.matching import Reason

    only_counted = (
        Reason.ELSEWHERE,
        Reason.UNSCORED,
        Reason.BY_RANK,
        Reason.OUT_OF_SAMPLE,
        Reason.BLANK,
    )
    lines = []
    for reason, labels in matched.left_out.items():
        lines.append(f"Left out, labels that {reason}: {len(labels):,}")
        if reason is Reason.UNSCORED:
            fakes = sum(label.label == FAKE for label in labels)
            lines[-1] += f" ({fakes:,} fake, which no threshold can catch)" * bool(fakes)
        if reason in only_counted:
            continue
        # If no label counts, the mistake is one and the same on every line.
        shown = labels if len(matched.places) else labels[:_LABELS_SHOWN]
        lines += [f"  line {label.line}: {label.path}" for label in shown]
        lines += [f"  and {len(labels) - len(shown):,} more"] * (len(shown) < len(labels))
    return lines
