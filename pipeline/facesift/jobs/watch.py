"""Screening every upload that a queue announces, until told to stop."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from facesift.core.errors import GoneError, UnavailableError
from facesift.core.interrupts import deferred_interrupts
from facesift.core.records import Video
from facesift.jobs.job import TICK_S, Job, open_job
from facesift.jobs.options import JobOptions, PathLike
from facesift.jobs.summary import Summary
from facesift.jobs.triage import Caller
from facesift.sources.buckets import wanted_objects
from facesift.sources.events import MalformedError, Upload, announced_uploads
from facesift.sources.queue import Message, MessageQueue
from facesift.sources.selection import Selection

_IDLE_COMMIT_S = 2

_log = logging.getLogger("facesift")


def watch(queue_url: str, output: PathLike, **options: Any) -> Summary:
    """Screen what an SQS queue announces, as `facesift watch` does, until SIGTERM or Ctrl-C."""
    chosen = JobOptions(**options)
    selection = chosen.selection()
    with (
        deferred_interrupts(armed=False) as interrupts,
        closing(MessageQueue(queue_url, chosen.patience)) as queue,
        open_job(output, chosen, Caller.STREAM) as job,
    ):
        watcher = _Watcher(job, queue, selection)
        interrupts.arm()
        job.start_workers()
        _log.info("watching")
        while not interrupts:
            watcher.take_messages()
            job.step(TICK_S * job.is_screening, idle_commit_s=_IDLE_COMMIT_S)
            watcher.settle()
        _log.info("finishing the videos in hand")
        queue.stop_receiving()
        watcher.is_draining = True
        job.withdraw_waiting()
        while job.in_hand:
            job.step(TICK_S * job.is_screening, is_last=True)
            watcher.settle()
        interrupts.received.clear()  # this is how a watcher is meant to end
    return job.summary


@dataclass
class _Ticket:
    message: Message
    uploads: list[Upload]  # those that are not yet settled
    tried: set[Video] = field(default_factory=set)
    has_failed: bool = False


class _Watcher:
    """An event only says where to look: what is screened is the object as it is now.

    So the order of events does not matter. A message is deleted only when a look, made after the
    commit, finds the present version done.
    """

    def __init__(self, job: Job, queue: MessageQueue, selection: Selection) -> None:
        self._job, self._queue, self._selection = job, queue, selection
        job.ledger.inform(selection)
        job.summary.passed_over = selection.passed_over
        self._tickets: list[_Ticket] = []
        self.is_draining = False

    def take_messages(self) -> None:
        job = self._job
        if arrived := list(self._arrivals()):
            job.ledger.refresh()  # a batch or another watcher may have done them
            self._tickets += arrived
            self.settle()
        job.summary.backlog = self._queue.depth + len(job.in_hand)

    def settle(self) -> None:
        for ticket in self._tickets:
            ticket.uploads = [each for each in ticket.uploads if not self._settled(each, ticket)]
        ended = [ticket for ticket in self._tickets if not ticket.uploads]
        self._tickets = [ticket for ticket in self._tickets if ticket.uploads]
        self._queue.delete([ticket.message for ticket in ended if not ticket.has_failed])
        self._queue.leave([ticket.message for ticket in ended if ticket.has_failed])

    def _arrivals(self) -> Iterator[_Ticket]:
        wait_s = 0 if self._job.is_screening else TICK_S
        for message in self._queue.take(self._job.room, wait_s):
            try:
                uploads = announced_uploads(message.body)
            except MalformedError:
                _log.warning(
                    "left a message that is no S3 event", extra={"fields": {"id": message.id}}
                )
                self._queue.leave([message])
            else:
                yield _Ticket(message, list(filter(self._is_wanted, uploads)))

    def _is_wanted(self, upload: Upload) -> bool:
        job = self._job
        if any(map(job.ledger.is_own_file, upload.uris)):
            return False
        # A key that can be read in two ways has to be found before its bytes can be looked at.
        video = (
            self._look_up(upload)[0] if upload.uris[1:] else Video(upload.uris[0], upload.version)
        )
        is_wanted = bool(list(wanted_objects([video], self._selection, job.s3, in_bulk=False)))
        job.summary.found += is_wanted
        return is_wanted

    def _settled(self, upload: Upload, ticket: _Ticket) -> bool:
        job = self._job
        if not job.in_hand.keys().isdisjoint(upload.uris):
            return False
        video, problem = self._look_up(upload)
        is_known = not job.ledger.models_left(video)
        # A deleted object keeps whatever row it has, and another try would not bring it back.
        if is_known or (isinstance(problem, GoneError) and job.ledger.earlier(video)):
            job.summary.skipped += not ticket.tried
            return True
        if self.is_draining:
            return False
        if video in ticket.tried:
            ticket.has_failed = True
            return True
        ticket.tried.add(video)
        if isinstance(problem, GoneError):
            job.record_gone(video)
        else:
            job.submit(video)
        return False

    def _look_up(self, upload: Upload) -> tuple[Video, UnavailableError | None]:
        """An object that cannot be seen is taken to have the announced version."""
        found: list[tuple[Video, UnavailableError | None]] = []
        for uri in upload.uris:
            try:
                found.append((Video(uri, self._job.s3.version(uri)), None))
            except UnavailableError as error:
                found.append((Video(uri, upload.version), error))

        def likelihood(meaning: tuple[Video, UnavailableError | None]) -> tuple[bool, ...]:
            video, problem = meaning
            is_there = not isinstance(problem, GoneError)
            return is_there, not problem, video.version == upload.version

        return max(found, key=likelihood)
