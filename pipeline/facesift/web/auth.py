"""The token that every route but the health checks and the API's description wants."""

import hmac
import os
import secrets
from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from facesift.core.errors import FacesiftError
from facesift.web.site import ThisSite

TOKEN_VARIABLE = "FACESIFT_TOKEN"
_SHORTEST_OFF_LOOPBACK = 16


def choose_token(*, is_loopback: bool) -> tuple[str, bool]:
    """And whether it was made just now."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise FacesiftError(f"{TOKEN_VARIABLE} must be one line of ASCII; correct it.")
    if token and len(token) < _SHORTEST_OFF_LOOPBACK and not is_loopback:
        raise FacesiftError(
            f"Others could guess so short a {TOKEN_VARIABLE}; give {_SHORTEST_OFF_LOOPBACK} "
            "characters or more, or unset it to have one made."
        )
    return token or secrets.token_urlsafe(24), not token


def is_token(given: str, site: ThisSite) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), site.options.token.encode())


async def require_token(
    site: ThisSite,
    given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> None:
    if not given or not is_token(given.credentials, site):
        raise HTTPException(
            401,
            "Send the server's token, as the header `Authorization: Bearer TOKEN`.",
            {"WWW-Authenticate": "Bearer"},
        )
