"""Routes that find other edits of the same footage."""

import asyncio

from fastapi import APIRouter, Request

from facesift.results.catalog import Row
from facesift.storage.inputs import current_version
from facesift.storage.uploads import is_upload
from facesift.web.access.guard import ThisCaller, open_to
from facesift.web.access.roles import Role
from facesift.web.api import shapes
from facesift.web.api.results import current_row, require_up_to_date
from facesift.web.api.screening import TAKES_A_FILE, Uri, admitted
from facesift.web.review.state import Review, ThisReview

router = APIRouter(prefix="/v1", tags=["Similar"])

_SEEKS_A_FILE = TAKES_A_FILE | {"responses": TAKES_A_FILE["responses"] | shapes.problems(409)}


@router.get(
    "/results/{result_id}/similar",
    response_model=list[shapes.Similar],
    responses=shapes.problems(404, 409),
)
@open_to(Role.REVIEW, audit="search")
def similar_to_result(result_id: str, review: ThisReview, caller: ThisCaller) -> list[Row]:
    """The nearest first. A forgery and its original match too, and their `face` then differs."""
    return review.media.finder.like_row(current_row(result_id, review.site, caller))


@router.put("/similar", response_model=list[shapes.Similar], include_in_schema=False)
@router.post("/similar", response_model=list[shapes.Similar], **_SEEKS_A_FILE)
@open_to(Role.REVIEW, audit="search")
async def similar_to_file(request: Request, review: ThisReview, uri: Uri = None) -> list[Row]:
    """Likewise for a file, of which nothing is stored."""
    site = review.site
    require_up_to_date(site)
    async with admitted(request, site, None, uri, waiting=0) as uri:
        try:
            return await asyncio.to_thread(_like_file, uri, review)
        finally:
            if is_upload(uri):
                site.spool.finish(uri, has_row=False)


def _like_file(uri: str, review: Review) -> list[Row]:
    site, media = review.site, review.media
    video = media.file_of(
        {"uri": uri, "version": "" if is_upload(uri) else current_version(uri, site.job.s3)}
    )
    return media.finder.like_file(video, media.viewers.screened(video, site.first_model))
