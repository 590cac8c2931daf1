"""`--notify`: rows wait in the output until a receiver has taken them.

A row enters the outbox before it is committed, so no kill can leave it committed and unsent.
"""

import logging
import math
import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from facesift.core.errors import FacesiftError, one_line
from facesift.core.interrupts import Interrupts
from facesift.core.records import Verdict
from facesift.core.retry import DELAYS
from facesift.inference.bundle import Card
from facesift.jobs.options import JobOptions
from facesift.jobs.summary import Summary
from facesift.jobs.webhooks import Receiver
from facesift.results import export, schema
from facesift.results.cases import Cases, with_metadata_parsed
from facesift.results.copies import COPY_COLUMNS
from facesift.results.parts import part_names, read_parts, write_part
from facesift.results.verdict import Judge, Thresholds, explained
from facesift.storage.prefetch import prefetched
from facesift.storage.store import Store

_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 60.0
_FAILURES_IN_A_ROUND = 8  # in a row; then the receiver is taken to be down
_GRACE_S = 5  # for the last round of a job that is told to stop
_TICK_S = 0.2
_STRANDED = "they wait for another --notify URL; add --notify-take-over to send them to this one"

_FOR_CASES = [*schema.RULE_COLUMNS, *COPY_COLUMNS[1:], "footage"]
_FLAGGED = {"flagged": True}  # all that an outbox of format 3 holds

_log = logging.getLogger("facesift")


class Notifier:
    """It delivers on a thread of its own, so a dead receiver slows no screening."""

    def __init__(
        self, options: JobOptions, store: Store, cards: Sequence[Card], cases: Cases
    ) -> None:
        self._cases = cases
        self._receiver, self._options = Receiver(options.notify or ""), options
        self._store, self._takes_over = store, options.notify_take_over
        self._thresholds = Thresholds(store)
        self._runs = [(card.sha256, options.settings.id) for card in cards]
        sending = self._sending(self._thresholds.judge())
        silent = [
            card.name
            for card, run in zip(cards, self._runs, strict=True)
            if run[0] not in sending or not self._has_threshold(card, run)
        ]
        if len(silent) == len(cards):
            raise FacesiftError(
                f"--notify would never send, since {store.location()} has no threshold for "
                f"{' or '.join(silent)} with these settings; run `facesift calibrate` on it "
                "(--from takes another output's), or give --notify-above SCORE."
            )
        for name in silent:
            _log.warning("%s has no threshold, so --notify sends none of its rows", name)
        # Later files for another URL are those of a job that is running, and will send them.
        self._left_by_earlier_jobs = set(part_names(store, schema.OUTBOX_FOLDER))
        self._has_stranded = False
        self._delivered: set[str] = set()  # of files that are still in the outbox
        self._of_others: set[str] = set()
        self._has_news, self._closing = threading.Event(), threading.Event()
        self._problem: str | None = None  # why the last round left something unsent
        self._give_up_at = math.inf

    @contextmanager
    def delivering(self, summary: Summary, interrupts: Interrupts | None) -> Iterator[None]:
        """It makes one more round at the end, and tells `summary` if that left any unsent.

        That round waits for a slow receiver only in a job that `interrupts` can still cut short.
        """
        thread = threading.Thread(target=self._deliver, args=[summary], daemon=True)
        thread.start()
        has_time = False
        try:
            yield
            has_time = interrupts is not None
        finally:
            while thread.is_alive():
                if interrupts or not has_time:
                    self._give_up_at = min(self._give_up_at, time.monotonic() + _GRACE_S)
                self._closing.set()
                self._has_news.set()
                thread.join(_TICK_S)
            summary.notify_problem = self._problem or (_STRANDED if self._has_stranded else None)

    def enqueue(self, rows: pa.Table) -> None:
        judge = replace(self._thresholds.judge(), given=self._options.notify_above)
        rows = judge.judged(
            rows.filter(pc.is_in(rows["model_hash"], pa.array(self._sending(judge))))
        )
        verdicts = [Verdict.SUSPICIOUS, *[Verdict.CANNOT_TELL] * self._options.notify_cannot_tell]
        is_wanted = pc.or_kleene(pc.is_in(rows["verdict"], pa.array(verdicts)), rows["flagged"])
        about = self._cases.about(rows.select(_FOR_CASES).to_pylist())
        for field in schema.FOR_CASES:
            rows = rows.append_column(field, pa.array([a[field.name] for a in about], field.type))
        is_wanted = pc.or_kleene(is_wanted, rows["matches_fake"].is_valid())
        if len(wanted := explained(rows.filter(is_wanted))):
            wanted = wanted.append_column("receiver", [[self._receiver.id] * len(wanted)])
            wanted = wanted.select(schema.OUTBOX.names).cast(schema.OUTBOX)
            write_part(self._store, schema.OUTBOX_FOLDER, datetime.now(UTC), wanted)
            self._has_news.set()

    def _sending(self, judge: Judge) -> list[str]:
        """Beside a calibrated model, another is on trial and sends nothing."""
        is_given = self._options.notify_above is not None
        calibrated = [run for run in self._runs if run in judge.calibrations and not is_given]
        return [model for model, _ in calibrated or self._runs]

    def _has_threshold(self, card: Card, run: tuple[str, str]) -> bool:
        own = [card.threshold(with_motion=each) for each in (False, True)]
        is_known = any(each is not None for each in (self._options.notify_above, *own))
        return is_known or run in self._thresholds.in_force()

    def _deliver(self, summary: Summary) -> None:
        pause_s = _SHORTEST_PAUSE_S
        while True:
            is_last = self._closing.is_set()
            self._has_news.clear()
            while self._give_up_at == math.inf and 0 < self._receiver.quiet_s <= _LONGEST_PAUSE_S:
                time.sleep(_TICK_S)
            try:
                self._problem = self._round()
                waiting = set(part_names(self._store, schema.OUTBOX_FOLDER))
                summary.webhooks_waiting = len(waiting - self._of_others)
            except Exception as error:  # or rows would pass for delivered, and no more be sent
                self._problem = one_line(error) or type(error).__name__
            if is_last:
                return
            if self._problem:
                _log.warning("could not notify", extra={"fields": {"cause": self._problem}})
                DELAYS.retries["webhook"] += 1
                self._closing.wait(pause_s * random.uniform(0.5, 1))
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            else:
                pause_s = _SHORTEST_PAUSE_S
                self._has_news.wait(_LONGEST_PAUSE_S)  # another job may have died with some unsent

    def _round(self) -> str | None:
        problem, failures = None, 0
        for name, rows in self._waiting():
            ids = {row["result_id"] for row in rows}
            unsent = [row for row in rows if row["result_id"] not in self._delivered]
            for row, failure in zip(unsent, prefetched(self._send, unsent), strict=True):
                problem, failures = failure or problem, failures + 1 if failure else 0
                if not failure:
                    self._delivered.add(row["result_id"])
                elif failures == _FAILURES_IN_A_ROUND or (self._closing.is_set() and self._problem):
                    return problem
            if ids <= self._delivered:
                self._store.delete([f"{schema.OUTBOX_FOLDER}/{name}"])
                self._delivered -= ids
        return problem

    def _send(self, row: dict[str, Any]) -> str | None:
        return self._receiver.send(row) if time.monotonic() < self._give_up_at else "out of time"

    def _waiting(self) -> Iterator[tuple[str, list[dict[str, Any]]]]:
        names = [
            n for n in part_names(self._store, schema.OUTBOX_FOLDER) if n not in self._of_others
        ]
        for name, part in read_parts(
            self._store, schema.OUTBOX_FOLDER, self._in_order(names), schema.OUTBOX
        ):
            if part is None:
                continue
            is_own = set(part["receiver"].to_pylist()) <= {self._receiver.id}
            is_left = name in self._left_by_earlier_jobs
            if is_own or (is_left and self._takes_over):
                rows = map(with_metadata_parsed, export.iterate(part.drop_columns("receiver")))
                yield (
                    name,
                    self._in_order([row if row["verdict"] else row | _FLAGGED for row in rows]),
                )
                continue
            self._of_others.add(name)
            if is_left and not self._has_stranded:
                _log.warning("some rows are not delivered: %s", _STRANDED)
                self._has_stranded = True

    def _in_order(self, items: list[Any]) -> list[Any]:
        """After a failure at random, so that rows which are always refused hold up no others."""
        return random.sample(items, len(items)) if self._problem else items
