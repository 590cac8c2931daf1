"""Rank the videos of an archive by how likely a face in them is forged."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from facesift.core.errors import FacesiftError
    from facesift.jobs.batch import screen
    from facesift.jobs.detector import Check, Detector
    from facesift.jobs.summary import Summary
    from facesift.jobs.watch import watch
    from facesift.results.queries import read_faces, read_results

_HOMES = {
    "core.errors": ["FacesiftError"],
    "jobs.batch": ["screen"],
    "jobs.detector": ["Check", "Detector"],
    "jobs.summary": ["Summary"],
    "jobs.watch": ["watch"],
    "results.queries": ["read_faces", "read_results"],
}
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
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"facesift.{home}"), name)
    raise AttributeError(f"module 'facesift' has no attribute {name!r}")
