"""FastAPI reads a JSON body before it asks who sent it, so such routes take only small ones."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from facesift.web.api.bodies import limited

_MOST_BYTES = 100_000


class SmallBodyRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_if_small(request: Request) -> Response:
            return await handle(limited(request, _MOST_BYTES, "send less"))

        return handle_if_small
