"""What the routes of one running server share."""

import logging
import os
import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from prometheus_client import Counter, Histogram

from facesift.core.errors import FacesiftError, one_line
from facesift.jobs.job import Job
from facesift.jobs.options import JobOptions
from facesift.jobs.service import Service
from facesift.jobs.spool import Spool
from facesift.jobs.workers import Workers
from facesift.results.audit import AuditLog
from facesift.results.cases import Cases
from facesift.results.catalog import Catalog
from facesift.results.erasure import Choose, Erasure
from facesift.results.retention import OlderThan
from facesift.results.schema import ERASURE_UNDER_WAY, UPLOADS_FOLDER
from facesift.storage.store import open_store
from facesift.storage.uploads import spooled_path
from facesift.storage.uris import is_s3
from facesift.web.access.accounts import Accounts
from facesift.web.access.sso import SingleSignOn, SsoOptions
from facesift.web.allowed import AllowedPlaces

_HASTY_RETRY_S = 2
_SWEEPS_PER_AGE, _LONGEST_PAUSE_S = 20, 3600

_log = logging.getLogger("facesift")


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    output: str
    token: str
    allow: list[str]
    spool: Path | None
    keep_uploads: bool
    max_upload_bytes: int
    queue: int
    retain: timedelta | None = None
    sso: SsoOptions | None = None

    @property
    def spool_folder(self) -> Path:
        if self.keep_uploads and (self.spool or is_s3(self.output)):
            raise FacesiftError(
                "--keep-uploads needs a local --output and no --spool, so that `facesift forget` "
                "can reach them."
            )
        if self.spool is None and is_s3(self.output):
            state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
            return spooled_path(state / "facesift", self.output.rstrip("/"))
        return self.spool or Path(self.output, UPLOADS_FOLDER)


class Site:
    def __init__(self, options: ServerOptions, job_options: JobOptions, stack: ExitStack) -> None:
        self.options, self.job_options = options, replace(job_options, ray="local")
        models = Workers(self.job_options).models  # refused before any folder is made
        self.cards = {model.card.sha256: model.card for model in models}
        self.first_model = models[0]
        self.allowed = AllowedPlaces(options.allow)
        self.store = open_store(options.output, job_options.patience)
        self.requests = Counter(
            "facesift_http_requests", "Answers given.", ["route", "code"], registry=None
        )
        self.seconds = Histogram(
            "facesift_http_request_seconds", "Time to answer.", ["route"], registry=None
        )
        self.receiving = 0  # requests that are being read, or that wait for their rows
        self.hasty_store = open_store(options.output, _HASTY_RETRY_S)  # for callers on the line
        spool = Spool(options.spool_folder, self.hasty_store, keeps_uploads=options.keep_uploads)
        self.spool = stack.enter_context(closing(spool))
        self.public_url = (job_options.public_url or "").rstrip("/")
        self.accounts = Accounts(self.hasty_store, options.token)
        callback = f"{self.public_url}/review/sso/callback"
        self.sso = SingleSignOn(options.sso, callback) if options.sso else None
        self.audit = stack.enter_context(closing(AuditLog(self.store)))
        self.cases = Cases(self.store, self.public_url, stack)
        self.catalog = Catalog(self.store)
        stack.enter_context(closing(self.catalog.follower)).start()
        service = Service(options.output, self.job_options, spool, self._attach, self.cases)
        self.service = stack.enter_context(closing(service))
        self._erasing = threading.Lock()
        if options.retain is not None:
            stack.callback((stopping := threading.Event()).set)
            threading.Thread(
                target=self._retain, args=[options.retain, stopping], daemon=True
            ).start()

    def erase(self, choose: Choose) -> int:
        """Returns how many videos went. This server knows nothing of them by then."""
        with self._erasing:
            erasure = Erasure(self.store, choose)
            erasure.carry_out()
        for each in (self.catalog, self.cases, self.cases.labels) if erasure.uris else ():
            each.follower.refresh()
        return len(erasure.uris)

    def _retain(self, age: timedelta, stopping: threading.Event) -> None:
        pause_s = 0.0
        while not stopping.wait(pause_s):
            pause_s = max(1, min(age.total_seconds() / _SWEEPS_PER_AGE, _LONGEST_PAUSE_S))
            try:
                if (old := OlderThan(self.store, age)).uris or self.store.exists(ERASURE_UNDER_WAY):
                    self.audit.add("erasure", "retention", videos=self.erase(old))
            except Exception as error:  # or no video would ever expire again
                _log.error("--retain is behind. %s", one_line(error))

    def _attach(self, job: Job) -> None:
        self.job = job
        # A model may have been replaced since the last job.
        self.cards = {model.card.sha256: model.card for model in job.summary.models}
        job.ledger.after_commit += [self.cases.footage.add, self.catalog.follower.add]
        for collector in (self.requests, self.seconds):
            job.monitor.registry.register(collector)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]
