"""One receiver of Standard Webhooks."""

import hashlib
import json
import os
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import httpx
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from facesift.core.errors import FacesiftError

_SECRET = "FACESIFT_WEBHOOK_SECRET"
_TIMEOUT_S = 10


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
        self._client = httpx.Client(timeout=_TIMEOUT_S)

    def send(self, row: Mapping[str, Any]) -> str | None:
        """What went wrong, if anything did."""
        # Not the row's own id: after a kill, the video may be screened again.
        name = "msg_" + _digest(*(row[k] for k in ("uri", "version", "model_hash", "settings_id")))
        body = json.dumps({"type": "video.flagged", "timestamp": row["committed_at"], "data": row})
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(name, now, body),
        }
        try:
            with self._client.stream("POST", self._url, content=body, headers=headers) as answer:
                return None if answer.is_success else f"it answered {answer.status_code}"
        except httpx.HTTPError as error:
            return type(error).__name__


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]
