"""The routes that begin and end a session of the pages."""

import asyncio
import hmac
from dataclasses import replace
from typing import Annotated
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, StringConstraints

from facesift.web.access import keys
from facesift.web.access.guard import NOBODY, open_to
from facesift.web.access.roles import Caller, Role
from facesift.web.access.sso import SingleSignOn
from facesift.web.api.bodies import SmallBodyRoute
from facesift.web.site import Site, ThisSite

# The provider is asked only at a sign-in, so what it withdraws must not last long.
_LASTS_S, _SSO_LASTS_S, _TO_SIGN_IN_S = 30 * 24 * 3600, 12 * 3600, 600

router = APIRouter(route_class=SmallBodyRoute)


class SignIn(BaseModel):
    token: Annotated[str, StringConstraints(strip_whitespace=True)]
    name: Annotated[str, StringConstraints(max_length=keys.LONGEST_NAME)] = ""


@router.post("/session", status_code=204)
@open_to(NOBODY, audit="sign_in")
def sign_in(given: SignIn, request: Request, response: Response, site: ThisSite) -> None:
    request.state.caller = None
    if (caller := site.accounts.holder_of(given.token)) is None:
        raise HTTPException(401, "That is neither a key in force nor this server's token.")
    if caller.via == "token":  # a key has its own name
        if not (name := " ".join(given.name.split())):
            raise HTTPException(422, "With the server's token, give your name too.")
        if keys.in_force(site.hasty_store, name):
            raise HTTPException(403, f"{name} is the name of a key; sign in with that key.")
        caller = replace(caller, name=name)
    _begin_session(request, response, site, caller, given.token)


@router.delete("/session", status_code=204)
@open_to(Role.REVIEW, audit="sign_out")
def sign_out(request: Request, response: Response, site: ThisSite) -> None:
    site.accounts.end_session(request.cookies[site.accounts.cookie_name])
    request.app.state.review.holds.release(request.state.caller.name)
    response.delete_cookie(site.accounts.cookie_name)


@router.get("/sso")
@open_to(NOBODY)
async def begin_sso(
    request: Request, site: ThisSite, back: Annotated[str, Query(max_length=2000)] = ""
) -> Response:
    """`back` is the page to return to, relative to the queue."""
    begun = await _sso(site).begin() | {"back": back}
    response = RedirectResponse(begun.pop("url"), 303)
    _set_cookie(request, response, site, "-sso", urlencode(begun), _TO_SIGN_IN_S)
    return response


@router.get("/sso/callback")
@open_to(NOBODY, audit="sign_in")
async def finish_sso(request: Request, site: ThisSite, state: str = "", code: str = "") -> Response:
    sso, name, request.state.caller = _sso(site), f"{site.accounts.cookie_name}-sso", None
    begun = dict(parse_qsl(request.cookies.get(name, "")))
    if not (state and hmac.compare_digest(state.encode(), begun.get("state", "").encode())):
        raise HTTPException(401, "This sign-in was not begun here, or took too long; try again.")
    if not code:
        raise HTTPException(401, "The provider did not let you in; try again, or ask its admin.")
    response = RedirectResponse(f"{site.public_url}/{begun.get('back', '')}", 303)
    response.delete_cookie(name)
    await asyncio.to_thread(_begin_session, request, response, site, await sso.finish(code, begun))
    return response


def _sso(site: Site) -> SingleSignOn:
    if site.sso is None:
        raise HTTPException(404, "This server has no single sign-on; start it with --oidc-issuer.")
    return site.sso


def _begin_session(
    request: Request, response: Response, site: Site, caller: Caller, secret: str = ""
) -> None:
    request.state.caller = caller
    if not caller.role.covers(Role.REVIEW):
        raise HTTPException(403, f"{caller.name} may not review; ask an admin for that role.")
    lasts_s = _LASTS_S if secret else _SSO_LASTS_S
    cookie = site.accounts.begin_session(caller, lasts_s, secret)
    _set_cookie(request, response, site, "", cookie, lasts_s)


def _set_cookie(
    request: Request, response: Response, site: Site, ending: str, value: str, lasts_s: int
) -> None:
    response.set_cookie(
        site.accounts.cookie_name + ending,
        value,
        max_age=lasts_s,
        httponly=True,
        samesite="lax",  # so that a link in a message opens its video
        secure=request.headers.get("origin", site.public_url).startswith("https:"),
    )
