"""Rank the videos of an archive by how likely a face in them is forged."""

from importlib import import_module
from typing import TYPE_CHECKING

from facesift.errors import FacesiftError

if TYPE_CHECKING:
    from facesift.job.batch import screen
    from facesift.job.watch import watch
    from facesift.results.reader import read_faces
    from facesift.review.queries import read_results
    from facesift.summary import Summary

__all__ = ["FacesiftError", "Summary", "read_faces", "read_results", "screen", "watch"]

# Imported on first use, so that `facesift --help` does not wait for Ray and Arrow.
_HOMES = {
    "screen": "facesift.job.batch",
    "watch": "facesift.job.watch",
    "read_faces": "facesift.results.reader",
    "read_results": "facesift.review.queries",
    "Summary": "facesift.summary",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'facesift' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
