"""All the routes of the review pages, and what guards them."""

from fastapi import APIRouter, Depends, HTTPException
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from facesift.web.review import model_routes, pages, session, video_routes
from facesift.web.review.desk import ThisDesk

_PREFIX = "/review"
_HEADERS = {
    "Cache-Control": "no-store",  # a browser must keep no face of a video that is forgotten
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


async def _require_up_to_date(desk: ThisDesk) -> None:
    if desk.problem:
        raise HTTPException(503, desk.problem)


review_router = APIRouter(dependencies=[Depends(session.require_own_page)])
review_router.include_router(pages.router)
review_router.include_router(session.router, prefix=_PREFIX)
for _router in (video_routes.router, video_routes.uploads, model_routes.router):
    _guards = [Depends(session.require_reviewer), Depends(_require_up_to_date)]
    review_router.include_router(_router, prefix=_PREFIX, dependencies=_guards)


class PageHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app(scope, receive, send_with_headers)
