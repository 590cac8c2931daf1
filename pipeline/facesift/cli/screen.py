"""`facesift screen` and `watch`"""

import shlex
import sys
from typing import Annotated, Any

import typer

from facesift.cli.job_options import Logs, Output, with_job_options
from facesift.cli.logs import (
    LogFormat,
    log_counts,
    progress_display,
    start_logs,
    without_rays_output,
)
from facesift.cli.terminal import CAVEAT, LOG, say, saying_if_stopped
from facesift.core.errors import FacesiftError
from facesift.core.records import Status, Verdict
from facesift.jobs.summary import ModelSummary, Summary
from facesift.sources.selection import describe_passed_over

_UNLISTED_SHOWN = 10


@with_job_options()
def screen(
    output: Output,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="INPUT...", help="Videos, pictures, folders and s3:// prefixes."),
    ] = None,
    list_file: Annotated[
        str | None,
        typer.Option("--list", metavar="FILE", help="A text, CSV or Parquet list of videos."),
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try again the videos whose rows are failures.")
    ] = False,
    log_format: Logs = LogFormat.TEXT,
    **options: Any,
) -> None:
    """Score videos and write the results as Parquet. A rerun does only what is new or changed."""
    if not inputs and list_file is None:
        raise typer.BadParameter("give files, folders or s3:// prefixes.", param_hint="INPUT")
    is_json = log_format is LogFormat.JSON
    start_logs(log_format, each_video=is_json)
    from facesift.jobs.batch import screen

    with (
        saying_if_stopped("Finished videos are saved; the same command goes on."),
        progress_display(as_bar=sys.stderr.isatty() and not is_json) as on_progress,
        without_rays_output(),
    ):
        summary = screen(
            inputs or [],
            output,
            list_file=list_file,
            retry_failed=retry_failed,
            on_progress=on_progress,
            **options,
        )
    if is_json:
        if lines := summary.list_lines_passed_over:
            LOG.info("list", extra={"fields": {"lines_passed_over": lines}})
        log_counts("finished", summary)
    else:
        _show(summary, output)
    if summary.notify_problem:
        raise FacesiftError(
            f"Some webhooks are not yet delivered ({summary.notify_problem}). They are kept; "
            "put that right and rerun."
        )
    if not summary.complete:
        raise FacesiftError("Some inputs could not be reached; restore access to them and rerun.")


def _show(summary: Summary, output: str) -> None:
    say(
        f"Videos: {summary.found:,} ({summary.screened:,} screened now, {summary.skipped:,} "
        f"already done); {describe_passed_over(summary.passed_over)}"
    )
    if lines := summary.list_lines_passed_over:
        say(f"Lines of the list taken for a header, title or comment: {lines:,}")
    if summary.unlisted:
        say(f"Folders that could not be read: {len(summary.unlisted):,}")
        for folder, cause in list(summary.unlisted.items())[:_UNLISTED_SHOWN]:
            say(f"  {folder} ({cause})")
    for model in summary.models:
        name = model.card.name
        if sum(each.card.name == name for each in summary.models) > 1:
            name = f"{model.served_as or name} ({model.card.sha256[:12]})"
        _show_model(model, name)
    say()
    say(CAVEAT)
    say(f"Every row, with its reason: facesift results {shlex.quote(output)}")


def _show_model(model: ModelSummary, name: str) -> None:
    counts = [f"{model.counts[status]:,} {status}" for status in Status if model.counts[status]]
    partial = f" ({model.partial:,} partial)" if model.partial else ""
    say()
    say(f"Model {name}: {', '.join(counts) or 'no videos'}{partial}")
    say(f"Verdicts: {', '.join(f'{model.verdicts[each]:,} {each}' for each in Verdict)}")
    if model.top:
        say()
        say("  rank  verdict       peak  score  video")
        for rank, video in enumerate(model.top, 1):
            remarks = ["partial" * video.partial, f"{video.copies:,} copies" * (video.copies > 1)]
            remark = "".join(f"  ({each})" for each in remarks if each)
            scores = f"{video.peak_score:5.3f}  {video.score:5.3f}"
            say(f"  {rank:4}  {video.verdict:11}  {scores}  {video.uri}{remark}")
        say()
    say(f"Accuracy: {model.card.accuracy_summary}")
    if model.card.limits:
        say(f"Limits: {model.card.limits}")


@with_job_options()
def watch(
    queue_url: Annotated[str, typer.Argument(help="An SQS queue that receives a bucket's events.")],
    output: Output,
    log_format: Logs = LogFormat.TEXT,
    **options: Any,
) -> None:
    """Screen every upload as it lands in S3, until SIGTERM or Ctrl-C."""
    start_logs(log_format, each_video=True)
    from facesift.jobs.watch import watch

    with without_rays_output():
        log_counts("stopped", watch(queue_url, output, **options))
