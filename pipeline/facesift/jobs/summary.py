"""What a job found, counted as it goes."""

from bisect import insort
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from facesift.core.records import Result, Status, Verdict
from facesift.inference.bundle import Card

if TYPE_CHECKING:
    from facesift.results.done import StoredRow

_TOP = 10
_COPIES_DIFFER_BY = 0.001  # a score's last digits vary with the batch and the machine


@dataclass(frozen=True)
class Ranked:
    uri: str
    score: float
    partial: bool
    peak_score: float
    verdict: Verdict
    copies: int = 1  # how many of the job's videos have these bytes
    content: int = field(default=0, repr=False, compare=False)


@dataclass
class ModelSummary:
    """Covers every input of the job, whether this run or an earlier one screened it."""

    card: Card
    served_as: str | None = field(default=None, kw_only=True)  # Triton's NAME:VERSION
    counts: Counter[Status] = field(default_factory=Counter)
    screened: Counter[Status] = field(default_factory=Counter)  # by this run alone
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    new_verdicts: Counter[Verdict] = field(default_factory=Counter, repr=False, compare=False)
    new_peaks: Counter[int] = field(default_factory=Counter, repr=False, compare=False)  # in %
    partial: int = 0
    top: list[Ranked] = field(default_factory=list)  # highest peak first, and copies once
    _copies: Counter[int] = field(default_factory=Counter, repr=False, compare=False)

    def add(self, uri: str, row: "StoredRow") -> None:
        self.counts[row.status] += 1
        self.verdicts[row.verdict] += 1
        self.partial += row.partial
        lowest = self.top[-1].peak_score - _COPIES_DIFFER_BY if len(self.top) == _TOP else 0
        if row.score is None or row.peak is None or row.peak < lowest:
            return
        self._copies[content := row.content] += 1
        best = Ranked(uri, row.score, row.partial, row.peak, row.verdict, 1, content)
        if self._copies[content] > 1:
            best = min([best, *(each for each in self.top if each.content == content)], key=_rank)
            best = replace(best, copies=self._copies[content])
            self.top = [each for each in self.top if each.content != content]
        insort(self.top, best, key=_rank)
        del self.top[_TOP:]


def _rank(video: Ranked) -> tuple[float, str]:
    return -video.peak_score, video.uri


@dataclass(kw_only=True)
class Summary:
    output: Path | str  # text for S3
    models: list[ModelSummary]
    found: int = 0
    screened: int = 0  # by this run
    skipped: int = 0  # already done
    passed_over: Counter[str] = field(default_factory=Counter)  # other files, by extension
    list_lines_passed_over: int = 0  # taken for headers, titles or comments
    unlisted: dict[str, str] = field(default_factory=dict)  # unreadable folders, and why
    backlog: int = 0
    long_videos: dict[str, float] = field(default_factory=dict)  # in hand, and the share done
    webhooks_waiting: int = 0  # commits with rows that the receiver has not taken yet
    notify_problem: str | None = None  # why flagged rows are still in the outbox
    stage_seconds: dict[str, float] = field(
        default_factory=lambda: dict.fromkeys(("decode", "detect", "score"), 0.0)
    )

    def add_seconds(self, results: list[Result]) -> None:
        """One video's results, which share their decoding and detection."""
        self.stage_seconds["decode"] += max(result.decode_s or 0 for result in results)
        self.stage_seconds["detect"] += max(result.detect_s or 0 for result in results)
        self.stage_seconds["score"] += sum(result.score_s or 0 for result in results)

    @property
    def complete(self) -> bool:
        """Whether every input has a row that counts as done."""
        unavailable = any(model.counts[Status.UNAVAILABLE] for model in self.models)
        return self.screened + self.skipped == self.found and not unavailable and not self.unlisted
