"""Telling who holds a token, a key or a session. All servers of an output agree within seconds."""

import hashlib
import hmac
import json
import os
import re
import secrets
import time
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from facesift.core.errors import FacesiftError
from facesift.results.schema import SESSIONS_FOLDER
from facesift.storage.store import Store
from facesift.web.access import keys
from facesift.web.access.roles import Caller, Role

TOKEN_VARIABLE = "FACESIFT_TOKEN"
_SHORTEST_OFF_LOOPBACK = 16
_FRESH_S = 2
_COOKIE = re.compile(r"([0-9]{10})\.[A-Za-z0-9_-]{43}")  # when it ends, and a secret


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


class Accounts:
    def __init__(self, store: Store, token: str) -> None:
        self._store, self._token = store, token.encode()
        self._recently_read = lru_cache(4096)(self._read_now)
        # Servers on one host share their cookies, whatever their ports.
        self.cookie_name = f"facesift-{hashlib.sha256(store.location().encode()).hexdigest()[:8]}"

    def holder_of(self, secret: str) -> Caller | None:
        """Of the token, or of a key."""
        if hmac.compare_digest(secret.encode(errors="replace"), self._token):
            return Caller(keys.TOKENS_NAME, Role.ADMIN, "token")
        return self._key(keys.file_of(secret))

    def begin_session(self, caller: Caller, lasts_s: int, secret: str = "") -> str:
        """Returns the cookie. The session ends early if the token or key `secret` does."""
        now = int(time.time())
        cookie = f"{now + lasts_s}.{secrets.token_urlsafe(32)}"
        held = asdict(caller) | {"key": keys.file_of(secret), "proof": self._proof(cookie)}
        self._store.write(_session_file(cookie) or "", json.dumps(held).encode())
        with suppress(FacesiftError):  # a server may lack the right to delete
            ended = [name for name in self._store.names(SESSIONS_FOLDER) if "0" < name < str(now)]
            self._store.delete([f"{SESSIONS_FOLDER}/{name}" for name in ended])
        return cookie

    def in_session(self, cookie: str) -> Caller | None:
        if not (held := self._read(_session_file(cookie))):
            return None
        if held["via"] == "key":
            return self._key(held["key"])
        if held["via"] == "token" and not hmac.compare_digest(held["proof"], self._proof(cookie)):
            return None
        return Caller(held["name"], Role(held["role"]), held["via"])

    def end_session(self, cookie: str) -> None:
        if self._read(file := _session_file(cookie)):
            self._store.write(file or "", b"{}")
            self._recently_read.cache_clear()

    def _key(self, file: str | None) -> Caller | None:
        held = self._read(file)
        return (
            Caller(held["name"], Role(held["role"]), "key")
            if held and not held["revoked_at"]
            else None
        )

    def _proof(self, cookie: str) -> str:
        """It changes with the token. Without the cookie, it is no help in guessing that."""
        return hmac.new(self._token, cookie.encode(), "sha256").hexdigest()

    def _read(self, file: str | None) -> dict[str, Any]:
        try:
            return self._recently_read(file, time.monotonic() // _FRESH_S) if file else {}
        except FileNotFoundError:  # which is not cached, so a new key works at once
            return {}

    def _read_now(self, file: str, _moment: float) -> dict[str, Any]:
        return dict(json.loads(self._store.read(file)))


def _session_file(cookie: str) -> str | None:
    if not (found := _COOKIE.fullmatch(cookie)) or int(found[1]) < time.time():
        return None
    return f"{SESSIONS_FOLDER}/{found[1]}-{hashlib.sha256(cookie.encode()).hexdigest()}.json"
