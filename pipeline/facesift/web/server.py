"""`facesift serve`: the routes as one application, from its start to a clean stop."""

import ipaddress
import math
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib import metadata

import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from facesift.core.errors import FacesiftError
from facesift.jobs.options import JobOptions
from facesift.web.api import operations, results, screening, shapes
from facesift.web.api.parameters import refuse_unknown_parameters
from facesift.web.auth import require_token
from facesift.web.review.desk import Desk
from facesift.web.review.routes import PageHeaders, review_router
from facesift.web.site import ServerOptions, Site

# A load balancer must be the one to close an idle connection, or it sends requests into closed
# ones and answers 502. AWS's keeps them for 60 s, and Google's for 600 s.
_KEEP_ALIVE_S = 620
_SHORTEST_DRAIN_S = 30


def listen(host: str, port: int) -> tuple[socket.socket, bool]:
    """And whether only this machine can reach it."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise FacesiftError(
            f"Cannot listen on {host}:{port} ({error.strerror}); choose another --port or --host."
        ) from error
    return listener, ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def serve(
    listener: socket.socket,
    options: ServerOptions,
    job_options: JobOptions,
    on_ready: Callable[[], None],
) -> None:
    """Until SIGTERM or Ctrl-C. Requests and videos that are in hand are finished first."""
    with ExitStack() as stack:
        app = new_application(Desk(Site(options, job_options, stack), stack))
        server = uvicorn.Server(configured(app, job_options.timeout))
        # uvicorn raises the signal again after its drain, and this is how a server is meant to end.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        on_ready()
        server.run([listener])
        signal.signal(signal.SIGINT, signal.default_int_handler)


def configured(app: ASGIApp, video_deadline_s: float) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http="h11",  # httptools loses the body of a request that offers HTTP/2
        timeout_keep_alive=_KEEP_ALIVE_S,
        # Or a client that sends or reads slowly would decide when the server may stop.
        timeout_graceful_shutdown=math.ceil(max(video_deadline_s, _SHORTEST_DRAIN_S)),
        log_config=None,
        access_log=False,
    )


def new_application(desk: Desk) -> FastAPI:
    app = FastAPIOffline(
        title="facesift",
        version=metadata.version("facesift"),
        description="A score ranks a file for review and proves nothing.",
        redoc_url=None,
    )
    app.state.site, app.state.desk = desk.site, desk
    guards = [Depends(require_token), Depends(refuse_unknown_parameters)]
    for router in (screening.router, results.router):
        app.include_router(router, dependencies=guards, responses=shapes.problems(401, 422, 503))
    app.include_router(operations.router)
    app.include_router(review_router, include_in_schema=False)
    for kind in (FacesiftError, ClientDisconnect, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(PageHeaders)
    app.add_middleware(_Counting, site=desk.site)
    return app


def _explain(_request: Request, error: Exception) -> JSONResponse:
    """Every refusal is one sentence, under `detail`."""
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}."}, 422)
    if isinstance(error, ClientDisconnect):
        return JSONResponse({"detail": "The upload was cut short; send it again."}, 400)
    return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "5"})


class _Counting:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site = app, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                self._site.requests.labels(route, message["status"]).inc()
                self._site.seconds.labels(route).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, count_and_send)
