"""`facesift serve`: the routes as one application, from its start to a clean stop."""

import ipaddress
import math
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib import metadata
from typing import Any

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from facesift.core.errors import FacesiftError
from facesift.jobs.options import JobOptions
from facesift.web.access import guard, sign_in
from facesift.web.api import operations, results, screening, shapes, similar
from facesift.web.review import model_routes, pages, video_routes
from facesift.web.review.state import Review, ThisReview
from facesift.web.similar import NoHashesError
from facesift.web.site import ServerOptions, Site

# A load balancer must be the one to close an idle connection, or it sends requests into closed
# ones and answers 502. AWS's keeps them for 60 s, and Google's for 600 s.
_KEEP_ALIVE_S = 620
_SHORTEST_DRAIN_S = 30
_HEADERS = {
    "Cache-Control": "no-store",  # a browser must keep no face of a video that is forgotten
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def listen(host: str, port: int) -> tuple[socket.socket, bool]:
    """And whether only this machine can reach it."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise FacesiftError(
            f"Cannot listen on {host}:{port} ({error.strerror}); choose another --port or --host."
        ) from error
    # asyncio sets this only on sockets that it made. Without it each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def serve(
    listener: socket.socket,
    options: ServerOptions,
    job_options: JobOptions,
    on_ready: Callable[[], None],
) -> None:
    """Until SIGTERM or Ctrl-C. Requests and videos that are in hand are finished first."""
    with ExitStack() as stack:
        app = new_application(Review(Site(options, job_options, stack), stack))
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


def new_application(review: Review) -> FastAPI:
    app = FastAPIOffline(
        title="facesift",
        version=metadata.version("facesift"),
        description="A verdict says where to look, and proves nothing.",
        redoc_url=None,
    )
    app.state.site, app.state.review = review.site, review
    guards = [Depends(guard.by_key), Depends(_refuse_unknown_parameters)]
    for router in (screening.router, results.router, similar.router):
        problems = shapes.problems(401, 403, 422, 503)
        app.include_router(router, dependencies=guards, responses=problems)
    app.include_router(operations.router, dependencies=guards[:1])
    app.include_router(_review_router(), include_in_schema=False)
    for kind in (FacesiftError, ClientDisconnect, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.add_exception_handler(HTTPException, _refuse)
    app.add_middleware(_EveryAnswer, site=review.site)
    return app


def _review_router() -> APIRouter:
    router = APIRouter(dependencies=[Depends(guard.by_cookie)])
    router.include_router(pages.router)
    router.include_router(sign_in.router, prefix="/review")
    guards = [Depends(_require_up_to_date)]
    for each in (video_routes.router, video_routes.uploads, model_routes.router):
        router.include_router(each, prefix="/review", dependencies=guards)
    return router


async def _require_up_to_date(review: ThisReview) -> None:
    if review.problem:
        raise HTTPException(503, review.problem)


async def _refuse_unknown_parameters(request: Request) -> None:
    """FastAPI would pass over one, and the caller would take it for honoured."""
    route = request.scope["route"].dependant
    known = {p.alias: p for each in (route, *route.dependencies) for p in each.query_params}
    for name in request.query_params:
        if name not in known:
            takes = ", ".join(known) or "none"
            raise HTTPException(422, f"There is no parameter {name!r}; this route takes {takes}.")
        is_list = "list" in str(known[name].field_info.annotation)
        if len(request.query_params.getlist(name)) > 1 and not is_list:
            raise HTTPException(422, f"{name} is given more than once; give it once.")


async def _refuse(request: Request, error: Any) -> Response:
    """People reach the sign-on routes themselves, and not through a script."""
    if request.scope["endpoint"] in (sign_in.begin_sso, sign_in.finish_sso):
        return pages.refused_page(request.app.state.site, error.detail, error.status_code)
    return await http_exception_handler(request, error)


def _explain(_request: Request, error: Exception) -> JSONResponse:
    """Every refusal is one sentence, under `detail`."""
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}."}, 422)
    if isinstance(error, NoHashesError):
        return JSONResponse({"detail": str(error)}, 409)
    if isinstance(error, ClientDisconnect):
        return JSONResponse({"detail": "The upload was cut short; send it again."}, 400)
    return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "5"})


class _EveryAnswer:
    """Counts and audits it, and adds the headers that keep it private."""

    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site = app, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                route = getattr(scope.get("route"), "path", "other")
                self._site.requests.labels(route, message["status"]).inc()
                guard.audit_answer(self._site.audit, scope, message["status"])
                self._site.seconds.labels(route).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, count_and_send)
