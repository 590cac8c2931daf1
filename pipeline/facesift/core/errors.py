"""Failures, by whose fault they are."""

from facesift.core.records import Cause


class FacesiftError(Exception):
    """The job cannot start or go on. The message is one line: the cause, then the remedy."""


class ModelError(FacesiftError):
    """One model fails on these faces. In a job, that costs one row, and the job goes on."""


class DamagedFileError(FacesiftError):
    def __init__(self, path: str, how: str) -> None:
        super().__init__(
            f"{path} is damaged ({how}); restore it from a copy, or run `facesift repair` on its "
            "output."
        )


class VideoError(Exception):
    """One video cannot be scored. It gets a row with this cause, and the job goes on."""

    cause: Cause


class UnreadableError(VideoError):
    cause = Cause.UNDECODABLE


class TooLargeError(VideoError):
    cause = Cause.OVER_LIMIT


class UnavailableError(VideoError):
    cause = Cause.FORBIDDEN


class ReadFailedError(UnavailableError):
    cause = Cause.READ_FAILED


class GoneError(UnavailableError):
    cause = Cause.GONE

    def __str__(self) -> str:
        return "it does not exist; restore it and rerun"


class ArchivedError(UnavailableError):
    cause = Cause.ARCHIVED

    def __str__(self) -> str:
        return "the object is archived (Glacier); restore it and rerun"


class ChangedError(UnavailableError):
    cause = Cause.CHANGED

    def __str__(self) -> str:
        return "it changed before or while it was read; rerun once it is no longer being written"


def one_line(error: object) -> str:
    """A library's message, fit to be quoted in ours."""
    return " ".join(str(error).split())
