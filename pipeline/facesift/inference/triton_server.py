"""A connection to Triton over gRPC: the one home of tritonclient's calls."""

import ipaddress
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from facesift.core.environment import temporary_environment
from facesift.core.errors import FacesiftError, one_line
from facesift.core.records import Batch, Floats
from facesift.core.retry import PassingError, Retry
from facesift.inference.inputs import Input

# gRPC reads these as it is imported. It would log every failed handshake and every fork.
with temporary_environment(GRPC_VERBOSITY="NONE", GRPC_ENABLE_FORK_SUPPORT="0"):
    import grpc
    import tritonclient.grpc as triton
    from tritonclient.utils import np_to_triton_dtype

T = TypeVar("T")

_DEFAULT_PORT = 8001
_TLS_SCHEMES, _PLAIN_SCHEMES = ("tls", "grpcs", "https"), ("", "grpc", "http")
_ADDRESS = re.compile(r"(?:(\w+)://)?([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?/?")
_LONGEST_REQUEST_S = 60
_CHANNEL_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    # gRPC would otherwise wait up to two minutes before it looks for a restarted server.
    ("grpc.max_reconnect_backoff_ms", 2000),
    # With a name that has several addresses, such as a headless service, use them all.
    ("grpc.lb_policy_name", "round_robin"),
]
_LASTING = ("INVALID_ARGUMENT", "UNIMPLEMENTED", "FAILED_PRECONDITION", "OUT_OF_RANGE")
_REFUSED = ("UNAUTHENTICATED", "PERMISSION_DENIED")


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """Holds the certificates' contents, so that workers need no copy of the files."""

    address: str
    tls: bool
    authority: bytes | None = field(repr=False)
    key: bytes | None = field(repr=False)
    certificate: bytes | None = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "Endpoint":
        match = _ADDRESS.fullmatch(text.strip())
        scheme = (match[1] or "").lower() if match else None
        if not match or scheme not in _TLS_SCHEMES + _PLAIN_SCHEMES:
            raise FacesiftError("--triton takes HOST:PORT, or tls://HOST:PORT, of the gRPC port.")
        tls, headers = scheme in _TLS_SCHEMES, _headers()
        if headers and not tls and not _is_loopback(match[2]):
            raise FacesiftError(
                "FACESIFT_TRITON_AUTHORIZATION would cross the network unencrypted; "
                "write --triton tls://HOST:PORT, or unset it."
            )
        authority, key, certificate = (
            _pem(name) if tls else None for name in ("CA", "KEY", "CERT")
        )
        if (key is None) != (certificate is None):
            raise FacesiftError(
                "Set both FACESIFT_TRITON_CERT and FACESIFT_TRITON_KEY, or neither."
            )
        return cls(
            address=f"{match[2]}:{match[3] or _DEFAULT_PORT}",
            tls=tls,
            authority=authority,
            key=key,
            certificate=certificate,
            headers=headers,
        )


def declared_input(taken: Input) -> Any:
    """As a model's config has it."""
    data_type = f"TYPE_{np_to_triton_dtype(np.dtype(taken.type))}"
    return triton.model_config_pb2.ModelInput(
        name=taken.name, data_type=data_type, dims=taken.shape
    )


class TritonServer:
    """Every call is retried for as long as `retry` allows. Threads may share it."""

    def __init__(self, endpoint: Endpoint, retry: Retry) -> None:
        self.address, self._retry = endpoint.address, retry
        self._headers = endpoint.headers
        pems = endpoint.authority, endpoint.key, endpoint.certificate
        self._client = triton.InferenceServerClient(
            endpoint.address,
            creds=grpc.ssl_channel_credentials(*pems) if endpoint.tls else None,
            channel_args=_CHANNEL_OPTIONS,
        )

    def close(self) -> None:
        self._client.close()

    def loaded_versions(self, name: str) -> list[int]:
        """Empty if the server has no such model."""

        def ask(**options: Any) -> list[int]:
            try:
                return sorted(map(int, self._client.get_model_metadata(name, **options).versions))
            except triton.InferenceServerException as error:
                if "unknown model" in error.message():
                    return []
                raise

        return self._persist(ask)

    def config(self, name: str, version: int) -> Any:
        return self._persist(
            lambda **options: self._client.get_model_config(name, str(version), **options).config
        )

    def infer(
        self, name: str, version: int, taken: Input, inputs: Batch, outputs: list[str]
    ) -> list[Floats | None]:
        """None where the answer lacks that output, or it is not of the size that it claims."""
        given = triton.InferInput(taken.name, list(inputs.shape), np_to_triton_dtype(inputs.dtype))
        given.set_data_from_numpy(inputs)
        wanted = list(map(triton.InferRequestedOutput, outputs))
        answer = self._persist(
            lambda **options: self._client.infer(name, [given], str(version), wanted, **options)
        )
        with suppress(ValueError):
            return list(map(answer.as_numpy, outputs))
        return [None] * len(outputs)

    def _persist(self, call: Callable[..., T]) -> T:
        timeout_s = min(_LONGEST_REQUEST_S, self._retry.limit_s)

        def attempt() -> T:
            try:
                return call(headers=self._headers, client_timeout=timeout_s)
            except triton.InferenceServerException as error:
                raise self._translated(error) from error

        return self._retry.persist(attempt, "Triton", self.address)

    def _translated(self, error: Any) -> Exception:
        status = str(error.status()).removeprefix("StatusCode.")
        # A proxy may quote the header that it refused.
        if status in _REFUSED or "protocol is restricted" in error.message():
            return FacesiftError(
                f"Triton at {self.address} refused access; check FACESIFT_TRITON_AUTHORIZATION."
            )
        cause = one_line(error).replace("StatusCode.", "")[:300]
        if status in _LASTING:
            return FacesiftError(
                f"Triton at {self.address} refused the request ({cause}); check that this is its "
                "gRPC port, and that `facesift repository` wrote the model."
            )
        return PassingError(cause)


def _headers() -> dict[str, str]:
    value = os.environ.get("FACESIFT_TRITON_AUTHORIZATION", "").strip()
    name = os.environ.get("FACESIFT_TRITON_HEADER", "").strip().lower() or "authorization"
    if not (value.isascii() and value.isprintable() and re.fullmatch(r"[a-z0-9_.-]+", name)):
        raise FacesiftError(
            "FACESIFT_TRITON_AUTHORIZATION must be one line of ASCII, and FACESIFT_TRITON_HEADER "
            "a header's name; correct them."
        )
    return {name: value} if value else {}


def _pem(name: str) -> bytes | None:
    variable = f"FACESIFT_TRITON_{name}"
    try:
        return Path(path).read_bytes() if (path := os.environ.get(variable)) else None
    except OSError as error:
        raise FacesiftError(
            f"Cannot read the file that {variable} names ({error.strerror}); give a PEM file."
        ) from None  # its value may be the key itself


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"
