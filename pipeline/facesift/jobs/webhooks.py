"""One receiver of Standard Webhooks."""

import asyncio
import hashlib
import json
import math
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any

import httpx
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from facesift.core.errors import FacesiftError
from facesift.core.records import Verdict

_SECRET = "FACESIFT_WEBHOOK_SECRET"
_ALERT = "video.flagged"
_TIMEOUT_S = 20  # for the whole exchange; Standard Webhooks advises 15 to 30
_LONGEST_RETRY_AFTER_S = 3600


class Receiver:
    """Its URL may hold a secret, so no message or file ever does."""

    def __init__(self, url: str) -> None:
        try:
            self._url = httpx.URL(url.strip())
            self._url.raw_host.decode().encode("idna")  # as the socket will
        except (httpx.InvalidURL, UnicodeError):
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise FacesiftError("--notify takes a valid URL that starts with https:// or http://.")
        try:
            self._signer = Webhook(os.environ.get(_SECRET, "").strip())
        except (EmptyWebhookSecretError, ValueError):
            raise FacesiftError(
                f"--notify signs its messages; set {_SECRET} to the receiver's key in base 64, or "
                "make one with `echo whsec_$(openssl rand -base64 32)`."
            ) from None
        self.id = _digest(str(self._url))
        self._tls = httpx.create_ssl_context()
        self._quiet_until, self._why_quiet = -math.inf, ""

    @property
    def quiet_s(self) -> float:
        """For how much longer it has asked to be left alone."""
        return max(0, self._quiet_until - time.monotonic())

    def send(self, row: Mapping[str, Any]) -> str | None:
        """What went wrong, if anything did."""
        if self.quiet_s:
            return self._why_quiet
        # Not the row's own id: after a kill, the video may be screened again.
        about = [row[name] for name in ("uri", "version", "model_hash", "settings_id")]
        # A receiver that drops repeats must not drop an alert for an earlier "cannot tell".
        kind = _kind_of(row)
        name = "msg_" + _digest(*about, *[kind] * (kind != _ALERT))
        body = json.dumps({"type": kind, "timestamp": row["committed_at"], "data": row})
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(name, now, body),
        }
        try:
            answer = asyncio.run(self._post(body, headers))
        except TimeoutError:
            return f"it gave no answer in {_TIMEOUT_S} s"
        except httpx.HTTPError as error:
            return type(error).__name__
        if answer.is_success:
            return None
        problem = f"it answered {answer.status_code}"
        if answer.status_code == HTTPStatus.GONE:
            problem, quiet_s = f"{problem}, so this job sends it no more", math.inf
        else:
            quiet_s = min(_seconds(answer.headers.get("retry-after", "")), _LONGEST_RETRY_AFTER_S)
        if quiet_s > self.quiet_s:
            self._why_quiet, self._quiet_until = problem, time.monotonic() + quiet_s
        return problem

    async def _post(self, body: str, headers: dict[str, str]) -> httpx.Response:
        """httpx times each read, which a trickle outlasts. Only a task can be cut short."""
        async with (
            asyncio.timeout(_TIMEOUT_S),
            httpx.AsyncClient(verify=self._tls, timeout=None) as client,
            client.stream("POST", self._url, content=body, headers=headers) as answer,
        ):
            return answer


def _kind_of(row: Mapping[str, Any]) -> str:
    if row["flagged"] or row["verdict"] == Verdict.SUSPICIOUS:
        return _ALERT
    return "video.matched" if row["matches_fake"] else "video.cannot_tell"


def _seconds(retry_after: str) -> float:
    """It is a number of seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]
