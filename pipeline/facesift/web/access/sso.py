"""Single sign-on, by OpenID Connect's code flow with PKCE."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any
from urllib.parse import urlsplit

import httpx
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from fastapi import HTTPException
from joserfc.errors import JoseError

from facesift.core.errors import FacesiftError
from facesift.web.access.roles import Caller, Role

SECRET_VARIABLE = "FACESIFT_OIDC_CLIENT_SECRET"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_FAILURES = (AuthlibBaseError, JoseError, httpx.HTTPError, KeyError, ValueError, RuntimeError)


@dataclass(frozen=True)
class SsoOptions:
    issuer: str
    client_id: str
    roles_claim: str
    roles: Mapping[str, Role]  # by value of that claim

    @classmethod
    def of(cls, issuer: str, client_id: str | None, claim: str, pairs: list[str]) -> "SsoOptions":
        place = urlsplit(issuer)
        if place.scheme != "https" and (place.scheme, place.hostname in _LOOPBACK) != (
            "http",
            True,
        ):
            raise FacesiftError("--oidc-issuer takes the provider's https:// address.")
        if not client_id:
            raise FacesiftError("--oidc-issuer needs --oidc-client-id, from your provider.")
        roles = {}
        for pair in pairs:
            value, _, role = (part.strip() for part in pair.rpartition("="))
            if not value or role.lower() not in (Role.REVIEW, Role.ADMIN):
                raise FacesiftError(f"--oidc-role takes VALUE=review or VALUE=admin, not {pair!r}.")
            roles[value] = Role(role.lower())
        return cls(issuer, client_id, claim, roles or {r: r for r in (Role.REVIEW, Role.ADMIN)})


class SingleSignOn:
    def __init__(self, options: SsoOptions, callback: str) -> None:
        self._options, self._callback = options, callback
        self._client = OAuth().register(
            "provider",
            client_id=options.client_id,
            client_secret=os.environ.get(SECRET_VARIABLE, "").strip() or None,
            server_metadata_url=f"{options.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": "openid profile email", "code_challenge_method": "S256"},
        )

    async def begin(self) -> dict[str, str]:
        """The provider's `url`, and the secrets that the browser must bring back to `finish`."""
        try:
            return dict(await self._client.create_authorization_url(self._callback))
        except _FAILURES as error:
            raise _failed(503, "The sign-in provider does not answer", error) from None

    async def finish(self, code: str, begun: Mapping[str, str]) -> Caller:
        issuer = self._options.issuer.rstrip("/")
        expected: dict[str, Any] = {
            "iss": {"essential": True, "values": [issuer, f"{issuer}/"]},
            "aud": {"essential": True, "value": self._options.client_id},
        }
        try:
            token = await self._client.fetch_access_token(
                self._callback, code=code, code_verifier=begun["code_verifier"]
            )
            claims: Any = await self._client.parse_id_token(token, begun["nonce"], expected)
        except _FAILURES as error:
            raise _failed(401, "The provider did not confirm who you are", error) from None
        email = claims.get("email_verified", True) is True and claims.get("email")
        name = str(email or claims.get("preferred_username") or claims["sub"])
        return Caller(name, self._role(claims), "sso")

    def _role(self, claims: Mapping[str, Any]) -> Role:
        """The least, which may not use the pages, if the claim gives none."""
        claim = (
            self._options.roles_claim
        )  # Auth0's have dots in their names; Keycloak nests its own
        given = claims.get(claim) or reduce(_inside, claim.split("."), claims)
        values = given if isinstance(given, list) else [given]
        roles = [self._options.roles.get(str(value), Role.SUBMIT) for value in values]
        return max(roles, key=[*Role].index, default=Role.SUBMIT)


def _inside(claims: Any, name: str) -> Any:
    return claims.get(name) if isinstance(claims, Mapping) else None


def _failed(status: int, what: str, error: Exception) -> HTTPException:
    """Not the error's own text, which may quote a token."""
    cause = getattr(error, "error", None) or type(error).__name__
    return HTTPException(status, f"{what} ({cause}); try again, or tell the operator.")
