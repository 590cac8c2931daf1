"""Reading a request's body, with a limit on its size and on its time."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect
from starlette.types import Message

from facesift.core.errors import FacesiftError
from facesift.storage.uploads import new_upload_uri
from facesift.web.api.forms import Form
from facesift.web.site import Site

# A body has a head start, and then earns its time by arriving, so that a trickle runs out of it.
_HEAD_START_S, _SLOWEST_BYTES_PER_S, _STALL_S = 20, 5000, 60
_SMALL_BYTES = 100_000
_DROPPED_BY_CURL = (b"\0", b"\r", b"\n")


def limited(request: Request, most_bytes: int, remedy: str) -> Request:
    too_large = HTTPException(413, f"The body is larger than {most_bytes / 1e6:g} MB; {remedy}.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    received, left_s = 0, float(_HEAD_START_S)

    async def receive() -> Message:
        nonlocal received, left_s
        started = time.monotonic()
        try:
            async with asyncio.timeout(min(left_s, _STALL_S)):
                message = await request.receive()
        except TimeoutError:
            too_slow = "The body stalled, or came too slowly; send it again."
            raise HTTPException(408, too_slow, {"Connection": "close"}) from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        received += (size := len(message.get("body", b"")))
        left_s += size / _SLOWEST_BYTES_PER_S - (time.monotonic() - started)
        if received > most_bytes:
            raise too_large
        return message

    return Request(request.scope, receive)


class SmallBodyRoute(APIRoute):
    """FastAPI reads a JSON body before it asks who sent it, so such routes take only small ones."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_if_small(request: Request) -> Response:
            return await handle(limited(request, _SMALL_BYTES, "send less"))

        return handle_if_small


async def refuse_body(request: Request, site: Site) -> None:
    """Or the answer would be taken to be about the file that was sent."""
    remedy = "with ?uri=, send no body"
    request = limited(request, site.options.max_upload_bytes, remedy)
    # The form of /docs is sent even when it is empty.
    is_form = request.headers.get("content-type", "").startswith("multipart/form-data")
    if await anext(Form(request).parts() if is_form else request.stream(), None):
        raise HTTPException(400, "There is both a body and ?uri=; give one of them.")


async def receive_upload(request: Request, name: str | None, site: Site) -> str:
    """Into the spool, from a raw body or a form. Returns its URI, or leaves no file."""
    remedy = "send a smaller copy, or have the operator raise --max-upload-mb"
    request = limited(request, site.options.max_upload_bytes, remedy)
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "application/json":
        raise HTTPException(400, "It takes no JSON; send the file itself, or name it with ?uri=.")
    form = Form(request)
    chunks = form.chunks() if kind == "multipart/form-data" else _raw(request, kind)
    while not (first := await anext(chunks, None)):
        if first is None:
            raise HTTPException(
                400, "The upload is empty; send the file as the body, or in a form."
            )
    uri = new_upload_uri(name or form.filename or "")
    try:
        await _save(first, chunks, site.spool.path(uri))
    except OSError as error:
        raise FacesiftError(
            f"The server cannot store the upload ({error.strerror}); have the operator check its "
            "spool."
        ) from error
    return uri


async def _raw(request: Request, kind: str) -> AsyncIterator[bytes]:
    """`curl -d` and `--data-binary` send the same headers, but the first leaves some bytes out.
    No video or picture is without them."""
    is_curl = request.headers.get("user-agent", "").startswith("curl/")
    may_be_text, size = is_curl or kind == "application/x-www-form-urlencoded", 0
    async for chunk in request.stream():
        may_be_text = may_be_text and not any(byte in chunk for byte in _DROPPED_BY_CURL)
        size += len(chunk)
        yield chunk
    if may_be_text and size:
        raise HTTPException(
            400,
            "The body is a line of text, as `curl -d` sends; send a file with `curl -T FILE` or "
            "`--data-binary @FILE`, or name one with ?uri= in the URL.",
        )


async def _save(first: bytes, rest: AsyncIterator[bytes], path: Path) -> None:
    try:
        with path.open("wb") as file:
            file.write(first)
            async for chunk in rest:
                file.write(chunk)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
