"""`facesift serve`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from facesift.cli.job_options import Logs, Output, with_job_options
from facesift.cli.logs import LogFormat, start_logs
from facesift.cli.terminal import LOG
from facesift.jobs.options import JobOptions


@with_job_options(without=["ray"])
def serve(
    output: Output,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8080,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="PREFIX", help="A folder or s3:// prefix that callers may name."),
    ] = None,
    max_upload_mb: Annotated[int, typer.Option(min=1, help="The largest upload.")] = 2048,
    queue: Annotated[int, typer.Option(min=1, help="Files that may wait; more get 429.")] = 64,
    spool: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", show_default="DEST/uploads", help="Where uploads wait."),
    ] = None,
    keep_uploads: Annotated[
        bool, typer.Option("--keep-uploads", help="Keep them, so that they can be reviewed.")
    ] = False,
    log_format: Logs = LogFormat.TEXT,
    **options: Any,
) -> None:
    """Serve the HTTP API and the review pages. The token is FACESIFT_TOKEN, or is made."""
    start_logs(log_format, each_video=True)
    from facesift.web.auth import choose_token
    from facesift.web.server import listen, serve
    from facesift.web.site import ServerOptions

    job_options = JobOptions(**options)
    listener, is_loopback = listen(host, port)
    token, is_new = choose_token(is_loopback=is_loopback)
    chosen = ServerOptions(
        output=output,
        token=token,
        allow=allow or [],
        spool=spool,
        keep_uploads=keep_uploads,
        max_upload_bytes=max_upload_mb * 10**6,
        queue=queue,
    )
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    fields = {"url": url} | ({"token": token} if is_new else {})
    serve(listener, chosen, job_options, lambda: LOG.info("serving", extra={"fields": fields}))
    LOG.info("stopped")
