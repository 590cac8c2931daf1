"""What `analyze` needs of a kind of evidence, and which kind makes which input."""

from collections.abc import Callable, Sequence
from typing import Protocol

from facesift.core.records import Floats
from facesift.core.settings import Settings
from facesift.evidence.appearance import WaitingFaces
from facesift.evidence.motion.bursts import WaitingBursts
from facesift.faces.extraction import FrameFaces
from facesift.inference.inputs import FACES, MOTION, Input
from facesift.inference.scorer import BatchingStream


class Kind(Protocol):
    """Gathers one video's model inputs, until they are scored."""

    def add(self, seen: FrameFaces, tracks: Sequence[int]) -> None:
        """Called for each sampled frame, while the decoder is still there."""

    @property
    def is_full(self) -> bool: ...

    def scores(self, stream: BatchingStream) -> Floats:
        """One for each face that was added, which is NaN if the face is passed over."""

    def clear(self) -> None: ...


KINDS: dict[Input, Callable[[Settings], Kind]] = {FACES: WaitingFaces, MOTION: WaitingBursts}
