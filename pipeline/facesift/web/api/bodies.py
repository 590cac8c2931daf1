"""Reading a request's body, with a limit on its size and on its stalls."""

import asyncio
from collections.abc import AsyncIterator

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect
from starlette.types import Message

from facesift.core.errors import FacesiftError
from facesift.storage.uploads import new_upload_uri
from facesift.web.site import Site

_STALL_S = 60
_FORM_FIELDS = 32
_CHUNK_BYTES = 2**20


def limited(request: Request, most_bytes: int, remedy: str) -> Request:
    too_large = HTTPException(413, f"The body is larger than {most_bytes / 1e6:g} MB; {remedy}.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        try:
            message = await asyncio.wait_for(request.receive(), _STALL_S)
        except TimeoutError:
            raise HTTPException(408, f"Nothing came for {_STALL_S} s; send it again.") from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        received += len(message.get("body", b""))
        if received > most_bytes:
            raise too_large
        return message

    return Request(request.scope, receive)


async def refuse_body(request: Request, site: Site) -> None:
    """Or the answer would be taken to be about the file that was sent."""
    remedy = "with ?uri=, send no body"
    if await anext(limited(request, site.options.max_upload_bytes, remedy).stream()):
        raise HTTPException(400, "There is both a body and ?uri=; give one of them.")


async def receive_upload(request: Request, name: str | None, site: Site) -> str:
    """Into the spool, from a raw body or a form. Returns its URI, or leaves no file."""
    remedy = "send a smaller copy, or have the operator raise --max-upload-mb"
    request = limited(request, site.options.max_upload_bytes, remedy)
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "application/json":
        raise HTTPException(400, "It takes no JSON; send the file itself, or name it with ?uri=.")
    try:
        if kind != "multipart/form-data":
            return await _save(request.stream(), name, site)
        async with request.form(max_files=1, max_fields=_FORM_FIELDS) as form:
            for _, file in form.multi_items():
                if isinstance(file, UploadFile):
                    return await _save(_chunks(file), name or file.filename, site)
    except OSError as error:
        raise FacesiftError(
            f"The server cannot store the upload ({error.strerror}); have the operator check its "
            "spool and its temporary folder."
        ) from error
    raise HTTPException(400, "The form has no file; add one, by any name.")


async def _save(chunks: AsyncIterator[bytes], name: str | None, site: Site) -> str:
    path = site.spool.path(uri := new_upload_uri(name or ""))
    try:
        with path.open("wb") as file:
            async for chunk in chunks:
                file.write(chunk)
        if not path.stat().st_size:
            raise HTTPException(
                400, "The upload is empty; send the file as the body, or in a form."
            )
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return uri


async def _chunks(file: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await file.read(_CHUNK_BYTES):
        yield chunk
