"""The two numbers that videos are ranked and flagged by."""

from enum import StrEnum


class Measure(StrEnum):
    SCORE = "score"
    PEAK = "peak"

    @property
    def column(self) -> str:
        return "score" if self is Measure.SCORE else "peak_score"
