"""How users order and narrow a list of results. It is light enough for `facesift --help`."""

from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

from facesift.core.records import Reason, Status, Verdict

Condition = tuple[Any, ...]  # SQL over the catalog's `videos`, and then a value for each `?`


class Measure(StrEnum):
    """The two numbers that videos are ranked and flagged by."""

    SCORE = "score"
    PEAK = "peak"


def _filter(sql: str, text: str, default: Any = None, **bounds: float) -> Any:
    return field(default=default, metadata={"sql": sql, "help": text, "bounds": bounds})


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Each field is an option of `facesift results`, and a parameter of `GET /v1/results` and of
    the review queue. In its SQL, `?` is what the user gave, and `value` is the ranking's measure.
    """

    verdict: list[Verdict] | None = _filter("verdict IN ?", "Only this verdict; repeatable.")
    reason: list[Reason] | None = _filter("reason IN ?", "Only this reason; repeatable.")
    status: list[Status] | None = _filter("status IN ?", "Only this status; repeatable.")
    min_score: float | None = _filter(
        "value >= ?", "The lowest peak, or score, to list.", ge=0, le=1
    )
    max_score: float | None = _filter("value <= ?", "The highest.", ge=0, le=1)
    flagged: bool = _filter("flagged = ?", "Only those above the calibrated threshold.", False)

    def conditions(self) -> list[Condition]:
        given = [(each, getattr(self, each.name)) for each in fields(self)]
        return [(f.metadata["sql"], value) for f, value in given if value not in (f.default, [])]
