"""An evaluation as terminal lines, as JSON, as a ROC picture and as a model card's entry."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from facesift.evaluation.statistics import FEWEST_FOR_AN_INTERVAL, Estimate
from facesift.storage.files import replacing, writing_to
from facesift_train.evaluate.evaluation import Estimates, Evaluation, Measured
from facesift_train.files import write_record

METRICS_FILE, ROC_FILE = "metrics.json", "roc.png"
_COLUMNS = {"acc": "ACC", "auc": "AUC", "eer": "EER", "tpr_at_1pct_fpr": "detected at 1% FPR"}
_REALS_FOR_ONE_PERCENT = 100


def describe(evaluation: Evaluation) -> Iterator[str]:
    yield f"{evaluation.model} on the {evaluation.split} split, in percent, with 95% intervals"
    rows: dict[str, Estimates] = {}
    for place, measured in enumerate(evaluation.datasets, 1):
        name = f"{place}. {measured.dataset}"
        rows[f"{name}, videos"] = measured.video
        if measured.frame:
            rows[f"{name}, frames"] = measured.frame
    yield from _table("", rows)
    for place, measured in enumerate(evaluation.datasets, 1):
        yield from _table(f"{place}. {measured.dataset} by method", measured.by_method)
        yield from _table(f"{place}. {measured.dataset} damaged", measured.robustness)
    yield ""
    for place, measured in enumerate(evaluation.datasets, 1):
        yield f"{place}. {measured.dataset}: {'; '.join(_remarks(measured))}."


def save(evaluation: Evaluation, folder: Path) -> None:
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    write_record(folder / METRICS_FILE, evaluation)
    figure = Figure(figsize=(5.5, 5.5), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    for place, measured in enumerate(evaluation.datasets, 1):
        label = f"{place}. {measured.dataset} (AUC {measured.video['auc'].value:.3f})"
        axes.plot(*zip(*measured.roc, strict=True), label=label)
    axes.set(xlabel="real videos flagged", ylabel="fake videos flagged", aspect="equal")
    axes.set_title(f"{evaluation.model}, {evaluation.split} split", parse_math=False)
    for text in axes.legend(loc="lower right").get_texts():
        text.set_parse_math(False)
    with replacing(folder / ROC_FILE) as file:
        figure.savefig(file, format="png", dpi=130)


def for_card(evaluation: Evaluation) -> dict[str, Any]:
    """A dataset with too few videos gives no figure: a card's is quoted by every run."""
    fewest = FEWEST_FOR_AN_INTERVAL
    datasets = [d for d in evaluation.datasets if min(d.real_videos, d.fake_videos) >= fewest]
    if not datasets:
        return {"summary": f"not measured: that takes {fewest} real and {fewest} fake test videos"}
    sentences = [
        f"{_figure(each.video['auc'], scale=1, digits=2)} on {each.dataset} "
        f"({each.real_videos} real, {each.fake_videos} fake)"
        for each in datasets
    ]
    return {
        "summary": f"video AUC {'; '.join(sentences)}, {evaluation.split} split. Chance is 0.50.",
        "method": "`facesift-train evaluate`; 95% intervals by resampling source videos",
        "datasets": [
            {name: value for name, value in asdict(each).items() if name != "roc"}
            for each in datasets
        ],
    }


def _remarks(measured: Measured) -> Iterator[str]:
    yield f"{measured.real_videos} real and {measured.fake_videos} fake videos"
    yield f"{measured.frames} frames with a face"
    for status, count in measured.unscored.items():
        yield f"{count} {status}, counted as never flagged"
    if measured.real_videos < _REALS_FOR_ONE_PERCENT:
        yield "with so few real videos, 1% false alarms means none"
    if not measured.same_crop:
        yield "the model was trained on another kind of crop"


def _table(title: str, rows: Mapping[str, Estimates]) -> Iterator[str]:
    if not rows:
        return
    lines = [[title, *_COLUMNS.values()]]
    lines += [[name, *(_figure(row[column]) for column in _COLUMNS)] for name, row in rows.items()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    yield ""
    for cells in lines:
        yield "  ".join(map(str.ljust, cells, widths)).rstrip()


def _figure(estimate: Estimate, scale: int = 100, digits: int = 1) -> str:
    value, *bounds = (
        f"{scale * x:.{digits}f}" for x in (estimate.value, *(estimate.interval_95 or ()))
    )
    return f"{value} [{', '.join(bounds)}]" if bounds else value
