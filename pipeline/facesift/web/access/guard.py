"""The one check before every route, and what the audit log says of each answer.

A route with no `@open_to` is for admins alone.
"""

from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple, TypeVar

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.types import Scope

from facesift.results.audit import AuditLog
from facesift.web.access.roles import Caller, Role
from facesift.web.site import ThisSite

Route = TypeVar("Route", bound=Callable[..., Any])

NOBODY = None  # in place of a role: it needs no sign-in
# Another site's page cannot send this: the browser would ask first, and is never given leave.
_OWN_HEADER = "x-facesift"
_REFUSALS = (401, 403)


class Rule(NamedTuple):
    role: Role | None = Role.ADMIN
    event: str | None = None  # for the audit log, once it has succeeded


_RULES: dict[object, Rule] = {}


def open_to(role: Role | None, *, audit: str | None = None) -> Callable[[Route], Route]:
    def add(route: Route) -> Route:
        _RULES[route] = Rule(role, audit)
        return route

    return add


def rule_of(endpoint: object) -> Rule:
    return _RULES.get(endpoint, Rule())


async def by_key(
    request: Request,
    site: ThisSite,
    given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> None:
    """For the API, which takes no cookie."""
    if rule_of(request.scope["endpoint"]).role is not NOBODY:
        caller = await run_in_threadpool(
            site.accounts.holder_of, given.credentials if given else ""
        )
        _admit(
            request, caller, "Send a key, or the server's token, as `Authorization: Bearer KEY`."
        )


def by_cookie(request: Request, site: ThisSite) -> None:
    """For the pages."""
    if request.method != "GET" and _OWN_HEADER not in request.headers:
        raise HTTPException(403, "Only the review pages themselves may change anything here.")
    cookie = request.cookies.get(site.accounts.cookie_name, "")
    _admit(request, site.accounts.in_session(cookie), "Sign in first.")


def _admit(request: Request, caller: Caller | None, how_to_sign_in: str) -> None:
    request.state.caller, needed = caller, rule_of(request.scope["endpoint"]).role
    if needed and caller is None:
        raise HTTPException(401, how_to_sign_in, {"WWW-Authenticate": "Bearer"})
    if needed and caller and not caller.role.covers(needed):
        raise HTTPException(403, f"That takes the role {needed}, and yours is {caller.role}.")


async def _caller(request: Request) -> Any:
    return request.state.caller


async def _name(request: Request) -> Any:
    return request.state.caller.name


ThisCaller = Annotated[Caller, Depends(_caller)]
Visitor = Annotated[Caller | None, Depends(_caller)]
Reviewer = Annotated[str, Depends(_name)]


def note(request: Request, **about: Any) -> None:
    """Adds to this request's line in the audit log. Nothing here may name a video."""
    request.state.noted = about


def audit_answer(audit: AuditLog, scope: Scope, status: int) -> None:
    """The route's pattern is logged and its query is not, since a query may name a video."""
    state = scope.get("state", {})
    event = rule_of(scope.get("endpoint")).event if status < HTTPStatus.BAD_REQUEST else None
    if event := "refusal" if status in _REFUSALS else event:
        caller: Caller | None = state.get("caller")
        about = {"role": caller.role, "via": caller.via} if caller else {}
        names = {value: f"{{{name}}}" for name, value in scope["path_params"].items()}
        route = "/".join(names.get(part, part) for part in scope["path"].split("/"))
        route = f"{scope['method']} {route}"
        address, *_ = scope.get("client") or [None]
        if event != "refusal" and (result_id := scope["path_params"].get("result_id")):
            about["result_id"] = result_id
        about |= {"address": address, "route": route, "status": status} | state.get("noted", {})
        audit.add(event, caller.name if caller else None, **about)
