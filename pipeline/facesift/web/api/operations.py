"""Routes for whoever runs the server."""

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from facesift.web.access.guard import NOBODY, open_to
from facesift.web.access.roles import Role
from facesift.web.api import shapes
from facesift.web.site import ThisSite

router = APIRouter(tags=["Operations"])


@router.get("/healthz", responses=shapes.problems(503))
@open_to(NOBODY)
async def health(site: ThisSite) -> str:
    """It fails once screening is stuck, and a restart would help."""
    # With a problem it is waiting for Triton or its output, and could not even start without them.
    if not (site.service.problem or site.job.monitor.is_healthy):
        raise HTTPException(503, "Screening is stuck; restart the server.")
    return "ok"


@router.get("/readyz", responses=shapes.problems(503))
@open_to(NOBODY)
async def readiness(site: ThisSite) -> str:
    """It fails while the server cannot screen."""
    if site.service.problem:
        raise HTTPException(503, "It cannot screen just now; its log says why.")
    return "ok"


@router.get(
    "/metrics",
    response_class=Response,
    responses=shapes.problems(401, 403) | {200: {"content": {"text/plain": {}}}},
)
@open_to(Role.REVIEW)
def metrics(site: ThisSite) -> Response:
    """For Prometheus."""
    return Response(generate_latest(site.job.monitor.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
