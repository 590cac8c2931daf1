"""`facesift serve`"""

import socket
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from facesift.cli.job_options import Logs, Output, with_job_options
from facesift.cli.logs import LogFormat, start_logs
from facesift.cli.terminal import LOG
from facesift.core.errors import FacesiftError
from facesift.jobs.options import JobOptions


def _sso(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Single sign-on")


@with_job_options(without=["ray"])
def serve(
    output: Output,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8080,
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
        bool, typer.Option("--keep-uploads", help="Keep uploads, so that they can be reviewed.")
    ] = False,
    retain: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Erase results once they are this old, such as 90d."),
    ] = None,
    oidc_issuer: Annotated[str | None, _sso("The OpenID Connect provider.", "URL")] = None,
    oidc_client_id: Annotated[
        str | None, _sso("Its secret is FACESIFT_OIDC_CLIENT_SECRET.", "ID")
    ] = None,
    oidc_roles_claim: Annotated[str, _sso("The ID token's claim for roles.", "CLAIM")] = "roles",
    oidc_role: Annotated[
        list[str] | None, _sso("Such as moderators=review; repeatable.", "VALUE=ROLE")
    ] = None,
    log_format: Logs = LogFormat.TEXT,
    **options: Any,
) -> None:
    """Serve the HTTP API and the review pages. Without FACESIFT_TOKEN, it logs a new token."""
    start_logs(log_format, each_video=True)
    from facesift.core.durations import duration
    from facesift.web.access.accounts import choose_token
    from facesift.web.access.sso import SsoOptions
    from facesift.web.server import listen, serve
    from facesift.web.site import ServerOptions

    job_options = JobOptions(**options)
    sso = None
    if oidc_issuer is not None:
        sso = SsoOptions.of(oidc_issuer, oidc_client_id, oidc_roles_claim, oidc_role or [])
    elif oidc_client_id or oidc_role:
        raise FacesiftError("Single sign-on needs --oidc-issuer, the provider's address.")
    listener, is_loopback = listen(host, port)
    if sso and not (is_loopback or job_options.public_url):
        raise FacesiftError("The provider must send people back here; give --public-url.")
    token, is_new = choose_token(is_loopback=is_loopback)
    chosen = ServerOptions(
        output=output,
        token=token,
        allow=allow or [],
        spool=spool,
        keep_uploads=keep_uploads,
        max_upload_bytes=max_upload_mb * 10**6,
        queue=queue,
        retain=None if retain is None else duration(retain, "--retain"),
        sso=sso,
    )
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    reachable = url.replace("0.0.0.0", socket.gethostname()).replace("[::]", socket.gethostname())
    job_options = replace(job_options, public_url=job_options.public_url or reachable)
    fields = {"url": url} | ({"token": token} if is_new else {})
    serve(listener, chosen, job_options, lambda: LOG.info("serving", extra={"fields": fields}))
    LOG.info("stopped")
