"""Lengths of time, as users type them."""

import re
from datetime import timedelta

from facesift.core.errors import FacesiftError

_DAY_S = 86_400
_UNITS_S = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("min", "minute"), 60),
    **dict.fromkeys(("h", "hour"), 3600),
    **dict.fromkeys(("d", "day"), _DAY_S),
    **dict.fromkeys(("w", "week"), 7 * _DAY_S),
    **dict.fromkeys(("y", "year"), 365 * _DAY_S),
}
_LONGEST_S = 100 * _UNITS_S["y"]


def duration(text: str, option: str) -> timedelta:
    """There is no "m": whoever meant months would lose nearly everything."""
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) *([a-z]+?)(?:(?<=...)s)?", text.strip().lower())
    if not found or found[2] not in _UNITS_S:
        raise FacesiftError(
            f"{option} takes a number and one of s, min, h, d, w and y, such as 90d, not {text!r}."
        )
    return timedelta(seconds=min(float(found[1]) * _UNITS_S[found[2]], _LONGEST_S))
