"""Signing in. The cookie is a name signed with the token, so it outlasts the server's process."""

import base64
import hashlib
import hmac
import time
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, StringConstraints

from facesift.web.api.bodies import SmallBodyRoute
from facesift.web.auth import is_token
from facesift.web.site import Site, ThisSite

_LASTS_S = 30 * 24 * 3600
# Another site's page cannot send this: the browser would ask first, and is never given leave.
_OWN_HEADER = "x-facesift"

router = APIRouter(route_class=SmallBodyRoute)


class SignIn(BaseModel):
    token: Annotated[str, StringConstraints(strip_whitespace=True)]
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]


@router.post("/session", status_code=204)
async def sign_in(given: SignIn, request: Request, response: Response, site: ThisSite) -> None:
    if not is_token(given.token, site):
        raise HTTPException(401, "That is not this server's token.")
    name = base64.urlsafe_b64encode(" ".join(given.name.split()).encode()).decode().rstrip("=")
    claim = f"{name}.{int(time.time()) + _LASTS_S}"
    response.set_cookie(
        _cookie_name(site),
        f"{claim}.{_signature(claim, site)}",
        max_age=_LASTS_S,
        httponly=True,
        samesite="lax",  # so that a link in a message opens its video
        secure=request.headers.get("origin", "").startswith("https:"),
    )


@router.delete("/session", status_code=204)
async def sign_out(response: Response, site: ThisSite) -> None:
    response.delete_cookie(_cookie_name(site))


async def require_own_page(request: Request) -> None:
    if request.method != "GET" and _OWN_HEADER not in request.headers:
        raise HTTPException(403, "Only the review pages themselves may change anything here.")


async def signed_in(request: Request, site: ThisSite) -> str | None:
    claim, _, signature = request.cookies.get(_cookie_name(site), "").rpartition(".")
    if not hmac.compare_digest(signature.encode(), _signature(claim, site).encode()):
        return None
    name, until = claim.split(".")
    return base64.urlsafe_b64decode(f"{name}==").decode() if int(until) > time.time() else None


async def require_reviewer(name: Annotated[str | None, Depends(signed_in)]) -> str:
    if name is None:
        raise HTTPException(401, "Sign in first.")
    return name


Reviewer = Annotated[str, Depends(require_reviewer)]


def _cookie_name(site: Site) -> str:
    """Servers on one host share their cookies, whatever their ports."""
    return f"facesift-{hashlib.sha256(site.store.location().encode()).hexdigest()[:8]}"


def _signature(claim: str, site: Site) -> str:
    return hmac.new(site.options.token.encode(), f"reviewer {claim}".encode(), "sha256").hexdigest()
