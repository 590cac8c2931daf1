"""All that users import. The package hands each out on first use."""

from facesift.core.errors import FacesiftError
from facesift.jobs.batch import screen
from facesift.jobs.detector import Check, Detector
from facesift.jobs.summary import Summary
from facesift.jobs.watch import watch
from facesift.results.queries import read_results
from facesift.results.reader import read_faces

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
