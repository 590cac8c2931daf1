"""Rows of earlier formats, brought to today's as they are read."""

import pyarrow as pa

from facesift.core.records import Cause, Status

SOURCES_OF_CAUSE = ["status", "detail"]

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


def causes_of(rows: pa.Table) -> pa.Array:
    columns = (rows[name].to_pylist() for name in SOURCES_OF_CAUSE)
    return pa.array(map(_cause_of, *columns), pa.string())


def _cause_of(status: Status, detail: str | None) -> Cause | None:
    if status not in _BY_STATUS:
        return None
    stated = (cause for start, cause in _BY_DETAIL.items() if (detail or "").startswith(start))
    return next((cause for cause in stated if cause.status == status), _BY_STATUS[status])
