"""Screening all that a listing finds, once."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from facesift.core.errors import FacesiftError
from facesift.core.interrupts import deferred_interrupts
from facesift.core.retry import Retry
from facesift.jobs.job import TICK_S, Job, open_job
from facesift.jobs.options import JobOptions, PathLike, as_list
from facesift.jobs.summary import Summary
from facesift.sources.list_columns import ColumnsByPlace
from facesift.sources.list_files import Listed, read_list
from facesift.sources.listing import Backlog, Listing
from facesift.sources.selection import describe_passed_over
from facesift.storage.s3 import S3

_SKIPS_PER_TICK = 2000


def screen(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    list_file: PathLike | None = None,
    retry_failed: bool = False,
    on_progress: Callable[[Summary], None] | None = None,
    **options: Any,
) -> Summary:
    """Screen files, folders and S3 prefixes into `output`, as `facesift screen` does.

    `options` are the command's, with `_` for `-`: the fields of `JobOptions`. A bad video gets a
    row. `FacesiftError` means that the job itself could not start or go on.
    """
    chosen = JobOptions(**options)
    no_list = Listed([], 0, ColumnsByPlace())
    listed, other_lines, columns = no_list if list_file is None else read_list(list_file)
    s3 = S3(Retry(chosen.patience), requester_pays=chosen.requester_pays)
    selection = chosen.selection()
    listing = Listing(as_list(inputs), listed, s3, selection)
    with (
        deferred_interrupts(armed=False) as interrupts,
        open_job(output, chosen, interrupts=interrupts) as job,
    ):
        summary = job.summary
        summary.passed_over, summary.unlisted = listing.passed_over, listing.unlisted
        summary.list_lines_passed_over = other_lines
        job.ledger.inform(selection)
        interrupts.arm()
        with closing(Backlog(listing)) as backlog:
            while (job.in_hand or not backlog.exhausted) and not interrupts:
                is_starved = _submit_some(job, backlog, columns, retry_failed)
                summary.found = backlog.found
                summary.backlog = summary.found - summary.screened - summary.skipped
                job.step(
                    TICK_S if is_starved and job.is_screening else 0, is_last=backlog.exhausted
                )
                if on_progress:
                    on_progress(summary)
    if not summary.found and not listing.unlisted:
        raise FacesiftError(
            f"Found no videos ({describe_passed_over(listing.passed_over)}); check the path, or "
            "name a file outright to try it whatever its extension."
        )
    return summary


def _submit_some(job: Job, backlog: Backlog, columns: ColumnsByPlace, retry_failed: bool) -> bool:
    """Returns whether there is nothing more to take for now."""
    for _ in range(_SKIPS_PER_TICK):
        if not job.room or (video := backlog.take(0 if job.is_screening else TICK_S)) is None:
            return True
        if listed := columns.of(video.uri):
            job.ledger.add_list_columns(video, listed)
        job.submit(video, retry_failed=retry_failed)
    return False
