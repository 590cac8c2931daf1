"""What the routes of one running server share."""

import os
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from prometheus_client import Counter, Histogram

from facesift.core.errors import FacesiftError
from facesift.jobs.job import Job
from facesift.jobs.options import JobOptions
from facesift.jobs.service import Service
from facesift.jobs.spool import Spool
from facesift.jobs.workers import Workers
from facesift.results.catalog import Catalog
from facesift.results.schema import UPLOADS_FOLDER
from facesift.storage.store import open_store
from facesift.storage.uploads import spooled_path
from facesift.storage.uris import is_s3
from facesift.web.allowed import AllowedPlaces

_HASTY_RETRY_S = 2


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    output: str
    token: str
    allow: list[str]
    spool: Path | None
    keep_uploads: bool
    max_upload_bytes: int
    queue: int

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
        self.catalog = Catalog(self.store)
        stack.enter_context(closing(self.catalog.follower)).start()
        service = Service(options.output, self.job_options, spool, self._attach)
        self.service = stack.enter_context(closing(service))

    def _attach(self, job: Job) -> None:
        self.job = job
        # A model may have been replaced since the last job.
        self.cards = {model.card.sha256: model.card for model in job.summary.models}
        job.ledger.after_commit = self.catalog.follower.add
        for collector in (self.requests, self.seconds):
            job.monitor.registry.register(collector)


def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]
