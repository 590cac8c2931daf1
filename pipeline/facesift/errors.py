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


def one_line(error: BaseException) -> str:
    """A library's message, fit to be quoted in ours."""
    return " ".join(str(error).split())
