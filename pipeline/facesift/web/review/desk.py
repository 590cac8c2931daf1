"""What the review pages of one running server share."""

import threading
from contextlib import ExitStack, closing, suppress
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from facesift.core.errors import FacesiftError
from facesift.results.rewriting import erasure_mark
from facesift.web.index import Row
from facesift.web.review.evidence import Evidence
from facesift.web.review.holds import Holds
from facesift.web.review.labels import LabelLog
from facesift.web.review.learning import Learning
from facesift.web.review.models import Models
from facesift.web.review.queue import Queue
from facesift.web.review.rankings import Ranking, rankings_in
from facesift.web.review.sample import Samples
from facesift.web.site import Site

_SEARCH_CATCH_UP_S = 5


class Desk:
    def __init__(self, site: Site, stack: ExitStack) -> None:
        self.site, self.index, self.holds = site, site.index, Holds()
        self.labels = LabelLog(site.store)
        self.queue = Queue(self.index, self.labels)
        self.models = stack.enter_context(closing(Models(site)))
        self.evidence = stack.enter_context(closing(Evidence(site, self.models.weights_of)))
        self.samples = Samples(self.index, self.labels, lambda r: not self.evidence.why_unseen(r))
        self.learning = Learning(self.index, self.labels, self.models)
        self._followers = self.labels.follower, self.samples.follower
        for follower in self._followers:
            stack.enter_context(closing(follower)).try_to_refresh()
            follower.start()
        self.index.after_removal = lambda: self.evidence.cache.keep_only(self._is_current)
        self._erasure_mark: bytes | None = None
        closed = threading.Event()
        stack.callback(closed.set)
        threading.Thread(target=self._keep_search_whole, args=[closed], daemon=True).start()

    @property
    def problem(self) -> str | None:
        """Labels that cannot all be read must not pass for all that there are."""
        problems = [self.index.problem, *(follower.problem for follower in self._followers)]
        return next(filter(None, problems), None)

    def row(self, result_id: str) -> Row:
        for row in self.index.select("WHERE result_id = ?", [result_id]):
            return row
        raise HTTPException(404, "That video has been screened again or forgotten since.")

    def heed_erasures(self) -> None:
        """Before writing of a video, which `forget` may have erased since the index last looked."""
        if (mark := erasure_mark(self.site.store)) != self._erasure_mark:
            self.index.refresh()
            self._erasure_mark = mark

    def _is_current(self, result_id: str) -> bool:
        return bool(self.index.query("SELECT 1 FROM rows WHERE result_id = ?", [result_id]))

    def _keep_search_whole(self, closed: threading.Event) -> None:
        """In the background, so that a large output does not delay the start."""
        wait_s = 0.0
        while not closed.wait(wait_s):
            wait_s = _SEARCH_CATCH_UP_S
            with suppress(FacesiftError):  # a search says it too
                wait_s = wait_s if self.index.extend_search() else 0.002


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


ThisDesk = Annotated[Desk, Depends(_desk)]


def _ranking(desk: ThisDesk, run: str) -> Ranking:
    for ranking in rankings_in(desk.index):
        if ranking.id == run:
            return ranking
    raise HTTPException(404, "That ranking has no videos any more; go back to the queue.")


ThisRanking = Annotated[Ranking, Depends(_ranking)]
