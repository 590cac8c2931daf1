"""`facesift watch`"""

from typing import Annotated, Any

import typer

from facesift.cli.job_options import Logs, Output, with_job_options
from facesift.cli.logs import LogFormat, start_logs, without_rays_output
from facesift.cli.progress import log_counts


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
