"""Rows of earlier formats, brought to today's as they are read."""

from collections.abc import Callable

from facesift.core.records import Cause, Reason, Status
from facesift.core.settings import LONGEST_UNSEEN_S

_BY_STATUS = {
    Status.UNREADABLE: Cause.UNDECODABLE,
    Status.TOO_LARGE: Cause.OVER_LIMIT,
    Status.TIMEOUT: Cause.TIMEOUT,
    Status.CRASHED: Cause.WORKER_CRASH,
    Status.UNAVAILABLE: Cause.FORBIDDEN,
}
# How formats 1 and 2 began their details.
_BY_DETAIL = {
    "it does not exist": Cause.GONE,
    "the object is archived": Cause.ARCHIVED,
    "it changed before or while": Cause.CHANGED,
    "it needs more memory": Cause.OUT_OF_MEMORY,
    "every node that took it": Cause.NODE_LOST,
    "workers were crashing": Cause.WORKERS_FAILING,
}


def _cause_of(status: Status, detail: str | None) -> Cause | None:
    if status not in _BY_STATUS:
        return None
    stated = (cause for start, cause in _BY_DETAIL.items() if (detail or "").startswith(start))
    return next((cause for cause in stated if cause.status == status), _BY_STATUS[status])


def _doubt_of(
    score: float | None, partial: bool, unclear: int | None, found: int | None, gap_s: float | None
) -> Reason | None:
    if score is None:
        return None
    if unclear and 2 * unclear >= (found or 0):
        return Reason.LOW_DETAIL
    if partial:
        return Reason.PARTLY_READ
    return Reason.UNSAMPLED_GAPS if (gap_s or 0) > LONGEST_UNSEEN_S else Reason.NOT_ASSESSED


# The columns of `videos` that an older file lacks, each with what it follows from and how.
DERIVED: dict[str, tuple[list[str], Callable[..., str | None]]] = {
    "cause": (["status", "detail"], _cause_of),
    "doubt": (["score", "partial", "faces_unclear", "faces_found", "longest_gap_s"], _doubt_of),
}
