"""Failures, by whose fault they are."""

from facesift.records import Status


class FacesiftError(Exception):
    """The job cannot start or go on. The message is one line: the cause, then the remedy."""


class VideoError(Exception):
    """One video cannot be scored. It gets a row with this status, and the job goes on."""

    status: Status


class UnreadableError(VideoError):
    status = Status.UNREADABLE


class TooLargeError(VideoError):
    status = Status.TOO_LARGE


class UnavailableError(VideoError):
    status = Status.UNAVAILABLE


class _StatedError(UnavailableError):
    """Its words are always the same, so that the driver can tell its kind from a row."""

    DETAIL: str

    def __init__(self) -> None:
        super().__init__(self.DETAIL)


class GoneError(_StatedError):
    DETAIL = "it does not exist; restore it and rerun"


class ArchivedError(_StatedError):
    DETAIL = "the object is archived (Glacier); restore it and rerun"


class ChangedError(_StatedError):
    DETAIL = "it changed before or while it was read; rerun once it is no longer being written"


def one_line(error: BaseException) -> str:
    """A library's message, fit to be quoted in ours."""
    return " ".join(str(error).split())
