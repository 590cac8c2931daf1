"""What the review pages of one running server share."""

from contextlib import ExitStack, closing
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from facesift.results.catalog import Row
from facesift.results.rewriting import erasure_mark
from facesift.results.runs import Run
from facesift.web.review.holds import Holds
from facesift.web.review.learning import Learning
from facesift.web.review.media import VideoMedia
from facesift.web.review.models import Models
from facesift.web.review.sample import Samples
from facesift.web.site import Site


class Review:
    def __init__(self, site: Site, stack: ExitStack) -> None:
        self.site, self.catalog, self.holds = site, site.catalog, Holds()
        self.labels = site.cases.labels
        self.models = stack.enter_context(closing(Models(site)))
        self.media = stack.enter_context(closing(VideoMedia(site, self.models.weights_of)))
        self.samples = Samples(self.catalog, site.cases, lambda r: not self.media.why_unseen(r))
        self.learning = Learning(self.catalog, site.cases, self.models)
        self._followers = self.labels.follower, self.samples.follower
        stack.enter_context(closing(self.samples.follower)).try_to_refresh()
        self.samples.follower.start()
        self.catalog.after_removal = lambda: self.media.cache.keep_only(self.rows)
        self._erasure_mark: bytes | None = None

    @property
    def problem(self) -> str | None:
        """Labels that cannot all be read must not pass for all that there are."""
        problems = (each.problem for each in (self.catalog.follower, *self._followers))
        return next(filter(None, problems), None)

    def runs(self) -> list[Run]:
        """The largest first, and of equals the oldest, so that a new model surprises nobody."""
        return sorted(self.catalog.runs(), key=lambda run: (-run.videos, run.begun_at))

    def rows(self, result_ids: list[str]) -> dict[str, Row]:
        """In that order, without those that are no longer current."""
        found = {row["result_id"]: row for row in self.catalog.rows("result_id IN ?", result_ids)}
        return {each: found[each] for each in result_ids if each in found}

    def row(self, result_id: str) -> Row:
        for row in self.rows([result_id]).values():
            return row
        raise HTTPException(404, "That video has been screened again or forgotten since.")

    def heed_erasures(self) -> None:
        """Before writing of a video, which `forget` may have erased since the last refresh."""
        if (mark := erasure_mark(self.site.store)) != self._erasure_mark:
            self.catalog.follower.refresh()
            self._erasure_mark = mark


async def _review(request: Request) -> Review:
    review: Review = request.app.state.review
    return review


ThisReview = Annotated[Review, Depends(_review)]


def _run(review: ThisReview, run: str) -> Run:
    for each in review.runs():
        if each.id == run:
            return each
    raise HTTPException(404, "That ranking has no videos any more; go back to the queue.")


ThisRun = Annotated[Run, Depends(_run)]
