"""What a batch and a watcher can both be told. docs/reference/screening.md explains each."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from facesift.core.errors import FacesiftError
from facesift.core.retry import DEFAULT_RETRY_S
from facesift.core.settings import (
    DEFAULT_SAMPLING,
    DEFAULT_TIMEOUT_S,
    Sampling,
    Settings,
    check_timeout,
)
from facesift.inference.bundle import DEFAULT_MODEL
from facesift.sources.selection import Media, Selection

PathLike = str | os.PathLike[str]
Choice = TypeVar("Choice", bound=StrEnum)


class Device(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    model: PathLike | Sequence[PathLike] = DEFAULT_MODEL
    allow_other_crop: bool = False
    media: str = Media.ALL
    frames: int | None = None
    every: float | None = None
    sampling: str = DEFAULT_SAMPLING
    min_face: int | None = None
    workers: int | None = None
    timeout: float = DEFAULT_TIMEOUT_S
    patience: float = DEFAULT_RETRY_S
    requester_pays: bool = False
    triton: str | None = None
    device: str = Device.CPU
    ray: str | None = None
    notify: str | None = None
    notify_above: float | None = None
    notify_cannot_tell: bool = False
    notify_take_over: bool = False
    public_url: str | None = None
    metrics_port: int | None = None
    metrics_host: str = "127.0.0.1"

    def __post_init__(self) -> None:
        check_timeout(self.timeout)
        if not 1 <= self.patience < math.inf:
            raise FacesiftError(f"--patience must be 1 second or more, not {self.patience}.")
        if self.notify_above is not None and not (self.notify and 0 <= self.notify_above <= 1):
            raise FacesiftError("--notify-above takes a score from 0 to 1, and needs --notify URL.")
        if self.public_url is not None and not re.fullmatch(r"https?://[^\s?#@]+", self.public_url):
            raise FacesiftError(
                "--public-url takes the address of the pages, such as https://HOST."
            )
        if self.notify_cannot_tell and not self.notify:
            raise FacesiftError("--notify-cannot-tell needs --notify URL, to send the rows to.")
        if self.notify_take_over and not self.notify:
            raise FacesiftError("--notify-take-over needs --notify URL, to send the rows to.")

    @property
    def settings(self) -> Settings:
        sampling = _chosen(Sampling, self.sampling, "--sampling")
        return Settings(
            frames=self.frames, every=self.every, sampling=sampling, min_face=self.min_face
        )

    def selection(self) -> Selection:
        return Selection(_chosen(Media, self.media, "--media"))

    @property
    def cuda(self) -> bool:
        return _chosen(Device, self.device, "--device") is Device.CUDA

    @property
    def cluster(self) -> str | None:
        """In a Ray Job, its own. RAY_ADDRESS will not do: people set it to submit from a laptop."""
        address = self.ray or ("auto" if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else None)
        return None if address == "local" else address


def as_list(given: PathLike | Sequence[PathLike]) -> list[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _chosen(choices: type[Choice], text: str, option: str) -> Choice:
    try:
        return choices(text.lower())
    except ValueError:
        raise FacesiftError(f"{option} must be {' or '.join(choices)}, not {text!r}.") from None
