"""Rank the videos of an archive by how likely a face in them is forged."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from facesift.api import (
        Check,
        Detector,
        FacesiftError,
        Summary,
        read_faces,
        read_results,
        screen,
        watch,
    )


__all__ = [
    "Check",
    "Detector",
    "FacesiftError",
    "Summary",
    "read_faces",
    "read_results",
    "screen",
    "watch",
]


def __getattr__(name: str) -> object:
    """So that `facesift --help` and each worker do not wait for Arrow."""
    if name not in __all__:
        raise AttributeError(f"module 'facesift' has no attribute {name!r}")
    return getattr(import_module("facesift.api"), name)
