"""Reading a request's body, with a limit on its size and on its stalls."""

import asyncio
import shutil
from pathlib import Path
from typing import BinaryIO

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect
from starlette.types import Message

from facesift.storage.files import writing_to
from facesift.storage.uploads import new_upload_uri
from facesift.web.site import Site

_STALL_S = 60
_FORM_FIELDS = 32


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


async def receive_upload(request: Request, name: str | None, site: Site) -> str:
    """Into the spool, from a raw body or a form. Returns its URI, or leaves no file."""
    remedy = "send a smaller copy, or have the operator raise --max-upload-mb"
    request = limited(request, site.options.max_upload_bytes, remedy)
    path: Path | None = None
    try:
        with writing_to(site.spool.folder):
            if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                async with request.form(max_files=1, max_fields=_FORM_FIELDS) as form:
                    files = [v for _, v in form.multi_items() if isinstance(v, UploadFile)]
                    if not files:
                        raise HTTPException(400, "The form has no file; add one, by any name.")
                    uri = new_upload_uri(name or files[0].filename or "")
                    await asyncio.to_thread(_copy, files[0].file, path := site.spool.path(uri))
            else:
                uri = new_upload_uri(name or "")
                with (path := site.spool.path(uri)).open("wb") as file:
                    async for chunk in request.stream():
                        file.write(chunk)
        if not path.stat().st_size:
            raise HTTPException(
                400, "The upload is empty; send the file as the body, or in a form."
            )
    except BaseException:
        if path:
            path.unlink(missing_ok=True)
        raise
    return uri


def _copy(source: BinaryIO, path: Path) -> None:
    with path.open("wb") as file:
        shutil.copyfileobj(source, file)
