"""Routes that have something screened: now, as a job, or because a bucket says so."""

import asyncio
import base64
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from facesift.core.errors import FacesiftError
from facesift.core.records import Video
from facesift.results.catalog import Row
from facesift.results.waiting_jobs import is_waiting
from facesift.sources.buckets import wanted_objects
from facesift.sources.events import MalformedError, Upload, announced_uploads
from facesift.storage.inputs import current_version
from facesift.storage.uploads import is_upload
from facesift.web.access.guard import ThisCaller, open_to
from facesift.web.access.roles import Caller, Role
from facesift.web.api import shapes
from facesift.web.api.bodies import limited, receive_upload, refuse_body
from facesift.web.api.results import as_answers, may_see
from facesift.web.site import Site, ThisSite

router = APIRouter(prefix="/v1", tags=["Screening"])

_NO_SUCH_JOB = "There is no such job, or its video has been forgotten."
_RETRY_AFTER = {"Retry-After": "5"}
_LARGEST_EVENT_BYTES = 1_000_000
_MOST_WAITING = 100_000  # an event takes no room on the disk, and may not be sent again

Name = Annotated[str | None, Query(description="The file's name, for its row.")]
Uri = Annotated[
    str | None,
    Query(description="In place of a body: a path or s3:// URI that the operator has allowed."),
]


@dataclass(frozen=True)
class Submission:
    name: Name = None
    uri: Uri = None
    reference: Annotated[
        str | None, Query(max_length=200, description="Your own id. It comes back in the row.")
    ] = None
    metadata: Annotated[
        str | None, Query(max_length=4000, description="A JSON object, which comes back too.")
    ] = None

    def __post_init__(self) -> None:
        try:
            given = json.loads("{}" if self.metadata is None else self.metadata)
            json.dumps(given, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            given = None
        if not isinstance(given, dict):
            raise HTTPException(422, 'metadata: give a JSON object, such as {"case": 7}.')


Asked = Annotated[Submission, Depends()]
_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE}}
TAKES_A_FILE: dict[str, Any] = {
    "responses": shapes.problems(400, 403, 404, 408, 413, 429),
    "openapi_extra": {
        "requestBody": {
            "content": {
                "multipart/form-data": {"schema": _FORM},
                "application/octet-stream": {"schema": _FILE},
            }
        }
    },
}

_log = logging.getLogger("facesift")


@router.put("/check/{file}", response_model=shapes.Row, include_in_schema=False)
@router.put("/check", response_model=shapes.Row, include_in_schema=False)
@router.post("/check", response_model=shapes.Row, **TAKES_A_FILE)
@open_to(Role.SUBMIT)
async def check(request: Request, site: ThisSite, caller: ThisCaller, asked: Asked) -> Row:
    """Screens one file, and answers with its row once that is stored.

    A file that cannot be scored gets a row too, with a `status` and a `cause`.
    """
    if site.service.problem:
        raise HTTPException(503, site.service.problem, _RETRY_AFTER)
    async with admitted(request, site, asked.name, asked.uri, waiting=0) as uri:
        await asyncio.to_thread(_attach, uri, asked, site, caller)
        await asyncio.shield(asyncio.wrap_future(site.service.screen_now(uri)))
    for row in await asyncio.to_thread(_rows_of, uri, site):
        return (await asyncio.to_thread(as_answers, [row], site, caller))[0]
    raise HTTPException(404, "The video was forgotten as soon as it was screened.")


@router.put("/jobs/{file}", status_code=202, response_model=shapes.Job, include_in_schema=False)
@router.put("/jobs", status_code=202, response_model=shapes.Job, include_in_schema=False)
@router.post("/jobs", status_code=202, response_model=shapes.Job, **TAKES_A_FILE)
@open_to(Role.SUBMIT)
async def submit(
    request: Request, response: Response, site: ThisSite, caller: ThisCaller, asked: Asked
) -> Row:
    """Takes a file to screen later. From this answer on, it survives a restart of the server."""
    async with admitted(request, site, asked.name, asked.uri, site.service.waiting_jobs) as uri:
        await asyncio.to_thread(_attach, uri, asked, site, caller)
        await asyncio.to_thread(site.service.accept, uri)
    job_id = base64.urlsafe_b64encode(uri.encode()).decode().rstrip("=")
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    return {"id": job_id, "uri": uri, "state": "waiting", "results": []}


@router.get("/jobs/{id}", response_model=shapes.Job, responses=shapes.problems(404))
@open_to(Role.SUBMIT)
def job(id: str, site: ThisSite, caller: ThisCaller) -> Row:
    """Once it is done, `results` has a row for each model."""
    try:
        uri = base64.urlsafe_b64decode(f"{id}==").decode()
    except ValueError:
        uri = ""
    if not may_see(uri, site, caller):
        raise HTTPException(404, _NO_SUCH_JOB)
    waiting = {"id": id, "uri": uri, "state": "waiting", "results": []}
    if site.service.is_waiting(uri):
        return waiting
    is_elsewhere = is_waiting(site.hasty_store, uri)  # first: its notice goes after its rows come
    rows = _rows_of(uri, site)
    if is_elsewhere and not (
        rows and current_version(uri, site.job.s3) in ("", rows[0]["version"])
    ):
        return waiting
    # The server that took it may have other models or settings.
    rows = rows or site.catalog.rows("uri = ?", uri)
    if not rows:
        raise HTTPException(404, _NO_SUCH_JOB)
    return waiting | {"state": "done", "results": as_answers(rows, site, caller)}


@router.post(
    "/events",
    response_model=shapes.Events,
    responses=shapes.problems(400, 408, 413, 429),
    openapi_extra={
        "requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}
    },
)
@open_to(Role.SUBMIT)
async def events(request: Request, site: ThisSite) -> Row:
    """Takes MinIO's webhook events. Each new object in an allowed place becomes a job."""
    body = await limited(request, _LARGEST_EVENT_BYTES, "send one event at a time").body()
    try:
        uploads = announced_uploads(body.decode(errors="replace")) if body else []
    except MalformedError:
        raise HTTPException(400, "That is not an S3 event.") from None
    if site.service.waiting_jobs >= _MOST_WAITING:
        raise HTTPException(429, "Too many jobs are waiting; send it again later.", _RETRY_AFTER)
    accepted = await asyncio.to_thread(_accept_uploads, uploads, site)
    return {"accepted": accepted, "ignored": len(uploads) - accepted}


def _accept_uploads(uploads: list[Upload], site: Site) -> int:
    selection, allowed = site.job_options.selection(), []
    selection.is_left_out = site.job.ledger.is_own_file
    for upload in uploads:
        if uri := site.allowed.uri_of(upload.uris[0]):
            allowed.append(Video(uri, upload.version))
        else:  # not an error, or the bucket would send it again for ever
            fields = {"uri": upload.uris[0]}
            _log.warning("ignored an event outside --allow", extra={"fields": fields})
    wanted = list(wanted_objects(allowed, selection, site.job.s3, in_bulk=False))
    for video in wanted:
        site.service.accept(video.uri)
    return len(wanted)


@asynccontextmanager
async def admitted(
    request: Request, site: Site, name: str | None, uri: str | None, waiting: int
) -> AsyncIterator[str]:
    """A place in the queue is taken before a byte is read."""
    if site.receiving + waiting >= site.options.queue:
        raise HTTPException(429, "The queue is full; send it again later.", _RETRY_AFTER)
    site.receiving += 1
    try:
        if uri is None:
            # `curl -T` adds the file's name to a URL that ends in a slash.
            yield await receive_upload(request, name or request.path_params.get("file"), site)
        elif name:
            raise HTTPException(422, "?name= is for an upload; with ?uri=, leave it out.")
        else:
            await refuse_body(request, site)
            yield await asyncio.to_thread(_allowed, uri, site)
    finally:
        site.receiving -= 1


def _attach(uri: str, asked: Submission, site: Site, caller: Caller) -> None:
    """Before it is screened, so that its webhook has it."""
    if caller.via == "key" or asked.reference or asked.metadata:
        try:
            site.cases.attach(
                uri, submitted_by=caller.name, reference=asked.reference, metadata=asked.metadata
            )
        except FacesiftError:
            if is_upload(uri):
                site.spool.finish(uri, has_row=False)
            raise


def _allowed(name: str, site: Site) -> str:
    uri = site.allowed.uri_of(name)
    if uri is None:
        raise HTTPException(403, "The server reads only what --allow names; send the file itself.")
    if not current_version(uri, site.job.s3):
        raise HTTPException(404, "That file does not exist, or the server may not read it.")
    return uri


def _rows_of(uri: str, site: Site) -> list[Row]:
    """This server's own, in the order of its models."""
    query = "uri = ? AND settings_id = ?", uri, site.job_options.settings.id
    rows = {row["model_hash"]: row for row in site.catalog.rows(*query)}
    if any(model not in rows for model in site.cards):
        site.catalog.follower.refresh()  # another job may have just screened it
        rows = {row["model_hash"]: row for row in site.catalog.rows(*query)}
    return [rows[model] for model in site.cards if model in rows]
