"""The API's answers, as its OpenAPI description gives them."""

from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, create_model

from facesift.results.schema import EXPORTED, FOR_CASES

_KINDS = {pa.bool_(): bool, pa.int32(): int, pa.int64(): int, pa.float64(): float}
_FIELDS: dict[str, Any] = {
    each.name: (_KINDS.get(each.type, str) | None, None) for each in (*EXPORTED, *FOR_CASES)
}
_FIELDS["metadata"] = Any, None

if TYPE_CHECKING:
    Row = dict[str, Any]
else:
    Row = create_model(
        "Row",
        __doc__="The columns of `videos`. `score` is null unless `status` is `scored`.",
        __config__=ConfigDict(extra="allow"),
        **_FIELDS,
        standing=(str | None, None),
    )


class Job(BaseModel):
    id: str
    uri: str
    state: Literal["waiting", "done"]
    results: list[Row]


class Page(BaseModel):
    results: list[Row]
    next_offset: int | None


class Similar(BaseModel):
    """Another edit of the same footage. Its times say which stretch the two share."""

    result_id: str
    uri: str
    sha256: str | None
    verdict: str
    label: str | None
    distance: float
    mirrored: bool
    start_s: float
    end_s: float
    query_start_s: float
    query_end_s: float
    face: Literal["same", "differs"] | None


class Events(BaseModel):
    accepted: int
    ignored: int


class Problem(BaseModel):
    detail: str


_MEANINGS = {
    400: "The request or its body is wrong.",
    401: "The key or token is missing, wrong or revoked.",
    403: "The key's role, or --allow, does not allow that.",
    404: "There is no such thing.",
    408: "The body stalled, or came too slowly.",
    409: "It has no hashes to search by.",
    413: "The body is past the limit.",
    422: "A parameter is wrong.",
    429: "The queue is full. Retry-After says when to come back.",
    503: "The server cannot screen, or read its output, just now.",
}


def problems(*codes: int) -> dict[int | str, dict[str, Any]]:
    return {code: {"model": Problem, "description": _MEANINGS[code]} for code in codes}
