"""`facesift-train evaluate`"""

from pathlib import Path
from typing import Annotated

import typer

from facesift.cli.terminal import say
from facesift_train.data.samples import Split


def evaluate(
    model: Annotated[str, typer.Argument(metavar="RUN_OR_BUNDLE")],
    data: Annotated[list[Path], typer.Option(metavar="CROPS...", help="One or more datasets.")],
    more_data: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,
    split: Annotated[Split, typer.Option(case_sensitive=False)] = Split.TEST,
    robustness: Annotated[
        bool, typer.Option("--robustness", help="Also under rescaling, JPEG, H.264 and noise.")
    ] = False,
    whole_stills: Annotated[
        bool, typer.Option("--whole-stills", help="CGFormer's ten crops of the whole picture.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", show_default="RUN/evaluation, or ./evaluation for a bundle"),
    ] = None,
) -> None:
    """Measure a model. Writes metrics.json and roc.png."""
    from facesift_train.data.crops.store import CropStore
    from facesift_train.evaluate import report
    from facesift_train.evaluate.evaluation import measure, open_subject
    from facesift_train.train import runs

    stores = [CropStore(folder) for folder in [*data, *(more_data or [])]]
    subject = open_subject(model)
    evaluation = measure(subject, stores, split, robustness=robustness, whole_stills=whole_stills)
    for line in report.describe(evaluation):
        say(line)
    output = output or Path(model if runs.is_run(model) else ".", runs.EVALUATION)
    report.save(evaluation, output)
    say(f"Wrote {report.METRICS_FILE} and {report.ROC_FILE} to {output}")
