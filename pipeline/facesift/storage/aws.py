"""Calls to S3 and SQS, with their failures sorted by whose fault they are."""

import threading
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import urlsplit

from facesift.core.errors import FacesiftError, one_line
from facesift.core.retry import PassingError, Retry

T = TypeVar("T")

_SLOW_DOWN = ("slowdown", "throttl", "toomanyrequests", "limitexceeded", "requesttimeout")
_STALE_CREDENTIALS = {
    *("ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired", "RequestExpired"),
    *("InvalidToken", "InvalidTokenId", "InvalidAccessKeyId", "InvalidClientTokenId"),
    *("SignatureDoesNotMatch", "RequestTimeTooSkewed", "AuthorizationHeaderMalformed"),
}
_CONNECTIONS = 32


class RefusedError(Exception):
    """The service understood the request, and will give the same answer again."""

    def __init__(self, code: str, http_status: int) -> None:
        super().__init__(code)
        self.code, self.http_status = code, http_status


class AwsService:
    """Threads may share it. boto3 is imported on first use, since local jobs never need it."""

    def __init__(self, name: str, retry: Retry, **client_options: str | None) -> None:
        self._name, self.retry, self._options = name, retry, client_options
        self._client: Any = None
        self._lock = threading.Lock()

    def call(self, request: Callable[[Any], T], where: str) -> T:
        """`request` is given a boto3 client. It must read any body too, for that to be retried."""
        try:
            return self.retry.persist(lambda: self._attempt(request), self._name, where)
        except RefusedError:
            self.retry.has_answered = True
            raise

    def _attempt(self, request: Callable[[Any], T]) -> T:
        from botocore import exceptions as boto
        from botocore.parsers import ResponseParserError
        from urllib3.exceptions import HTTPError

        try:
            return request(self._connected())
        except boto.ClientError as error:
            raise self._sorted(error) from error
        except (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError) as error:
            raise PassingError(f"no whole answer from {self._host()}") from error
        except (boto.FlexibleChecksumError, ResponseParserError, HTTPError) as error:
            # botocore lets urllib3's TLS errors through from the middle of a body.
            raise PassingError("an answer was damaged on the way") from error
        except boto.ParamValidationError as error:
            raise RefusedError("the name is not valid", 400) from error
        except (boto.BotoCoreError, RuntimeError, ValueError) as error:
            # A credential helper's own output could hold a secret.
            is_helper = isinstance(error, boto.CredentialRetrievalError)
            cause = "the credential provider failed" if is_helper else one_line(error)
            if not self.retry.has_answered:
                raise FacesiftError(
                    f"Cannot use {self._name} ({cause}); check the AWS credentials and settings."
                ) from error
            self._client = None
            raise PassingError(cause) from error

    def _sorted(self, error: Any) -> Exception:
        code = str(error.response.get("Error", {}).get("Code", ""))
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        # A failure to assume a role says nothing about the object that was asked for.
        if code in _STALE_CREDENTIALS or error.operation_name.startswith(("AssumeRole", "GetRole")):
            self._client = None  # a new client reads the credentials afresh
            return PassingError(f"the AWS credentials are wrong or have expired: {code}")
        is_busy = any(word in code.lower() for word in _SLOW_DOWN)
        if is_busy or status >= 500 or status in (200, 408, 429):
            return PassingError(f"it answered {code}")
        return RefusedError(code, status)

    def _host(self) -> str:
        endpoint = self._client.meta.endpoint_url if self._client else "//the service"
        return str(urlsplit(endpoint).netloc.rpartition("@")[2])

    def _connected(self) -> Any:
        with self._lock:
            client = self._client = self._client or self._connect()
        return client

    def _connect(self) -> Any:
        import boto3
        import botocore.session
        from botocore.config import Config

        session = botocore.session.get_session()
        parsers = session.get_component("response_parser_factory")
        parsers.set_parser_defaults(timestamp_parser=_parse_time)
        config = Config(
            retries={"total_max_attempts": 1},
            connect_timeout=min(5, self.retry.limit_s),
            read_timeout=30,  # longer than a long poll of SQS
            max_pool_connections=_CONNECTIONS,
        )
        connect = boto3.Session(botocore_session=session).client
        return connect(self._name.lower(), config=config, **self._options)


def _parse_time(value: Any) -> Any:
    """botocore's own parser is most of the cost of a listing."""
    from botocore.utils import parse_timestamp

    is_iso = isinstance(value, str) and value.endswith("Z")
    return datetime.fromisoformat(value) if is_iso else parse_timestamp(value)
