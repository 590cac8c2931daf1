"""What the pages' scripts ask about the sample, the threshold and learning, and the downloads."""

import io
import math
import zipfile
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from facesift.core.errors import FacesiftError
from facesift.evaluation.calibrate import calibrate
from facesift.evaluation.matching import Reason
from facesift.evaluation.statistics import reals_needed
from facesift.results.calibrations import PAGES_SAMPLE, save_calibration
from facesift.results.catalog import Row
from facesift.results.filters import Measure
from facesift.results.runs import Run
from facesift.web.access.guard import Reviewer, note, open_to
from facesift.web.access.roles import Role
from facesift.web.review.export import labels_file
from facesift.web.review.queue import PAGE
from facesift.web.review.sample import Sample
from facesift.web.review.state import Review, ThisReview, ThisRun
from facesift.web.review.video_routes import listed

router = APIRouter()

Fpr = Annotated[float, Query(ge=0.001, lt=1)]


def _sample(review: Review, run: Run) -> Sample:
    if sample := review.samples.of(run):
        return sample
    raise HTTPException(404, "No sample has been drawn for this ranking; draw one.")


def threshold_stamp(review: Review, run: Run) -> str:
    """It changes when a page that shows the threshold, or the sample, is out of date."""
    calibration, drawn = review.catalog.thresholds.in_force().get(run.key), review.samples.of(run)
    set_at = calibration and (calibration.set_at, calibration.out_of_date)
    return f"{set_at} {drawn and drawn.drawn_at}"


def _member(row: Row, review: Review, reviewer: str) -> Row:
    return listed(row, review, reviewer, blind=True) | {"number": row["number"]}


@router.post("/sample", status_code=204)
@open_to(Role.REVIEW)
def draw(review: ThisReview, run: ThisRun, reviewer: Reviewer) -> None:
    try:
        review.samples.draw(run, reviewer, with_uploads=review.site.options.keep_uploads)
    except FacesiftError as error:
        raise HTTPException(409, str(error)) from None


@router.get("/sample")
@open_to(Role.REVIEW)
def sample(review: ThisReview, run: ThisRun, reviewer: Reviewer, start: int = 0) -> Row:
    """A page of it, from that number, or else from just before its first gap."""
    drawn, has_more = _sample(review, run), True
    if not start:
        begun = review.samples.start(drawn, run)
        end = begun.gap["number"] if begun.gap else math.inf
        labelled = [row["number"] for row in begun.rows if row["label"] and row["number"] < end]
        start, has_more = min(labelled[-3:], default=1), begun.gap is not None
    rows = list(islice(review.samples.members(drawn, run, start), PAGE + 1))
    return {
        "videos": [_member(row, review, reviewer) for row in rows[:PAGE]],
        "earlier": max(1, start - PAGE) if start > 1 else None,
        "next": rows[PAGE]["number"] if has_more and len(rows) > PAGE else None,
    }


@router.get("/sample/progress")
@open_to(Role.REVIEW)
def progress(review: ThisReview, run: ThisRun, reviewer: Reviewer, fpr: Fpr) -> Row:
    drawn, card = _sample(review, run), review.models.card(run.model_hash)
    start = review.samples.start(drawn, run)
    _, matched = review.samples.matched(drawn, start, run, card)
    disputed = next((row for row in start.rows if row["label"] == "disputed"), None)
    return {
        "threshold": threshold_stamp(review, run),
        "needed": reals_needed(fpr),
        "reals": len(set(matched.groups[~matched.is_fake])),
        "fakes": int(matched.is_fake.sum()),
        "learnedFrom": len(matched.left_out.get(Reason.TRAINED_ON, ())),
        "unjudged": len(start.unjudged),
        "gap": start.gap and _member(start.gap, review, reviewer),
        "disputed": disputed and _member(disputed, review, reviewer),
    }


@router.post("/threshold", status_code=204)
@open_to(Role.ADMIN, audit="threshold")
def set_threshold(
    request: Request, review: ThisReview, run: ThisRun, reviewer: Reviewer, fpr: Fpr
) -> None:
    store, now = review.site.store, datetime.now(UTC)
    review.labels.follower.refresh()
    drawn, card = _sample(review, run), review.models.card(run.model_hash)
    start = review.samples.start(drawn, run)
    run, matched = review.samples.matched(drawn, start, run, card)
    try:
        calibration = calibrate(
            run,
            matched,
            Measure.PEAK,
            fpr,
            labels=PAGES_SAMPLE,
            store=store,
            set_by=reviewer,
            set_at=now,
        )
    except FacesiftError as error:
        raise HTTPException(409, str(error)) from None
    save_calibration(store, calibration)
    note(request, run=run.id, threshold=calibration.threshold)
    review.samples.heed_corrections(map(review.labels.of, start.rows))  # any that came meanwhile
    review.catalog.thresholds.refresh()


@router.post("/learn", status_code=202)
@open_to(Role.ADMIN, audit="learn")
def learn(review: ThisReview, run: ThisRun, reviewer: Reviewer) -> None:
    review.learning.learn(run, reviewer)


@router.post("/rerank", status_code=202)
@open_to(Role.ADMIN, audit="learn")
def rerank(review: ThisReview, run: ThisRun, reviewer: Reviewer) -> None:
    review.learning.rank_the_rest(run, reviewer)


@router.get("/learn")
@open_to(Role.REVIEW)
async def learning_step(review: ThisReview) -> Row:
    return {"step": review.learning.attempt and review.learning.attempt.step}


@router.get("/labels.csv")
@open_to(Role.REVIEW, audit="export")
def labels(review: ThisReview, run: ThisRun) -> Response:
    drawn = review.samples.of(run) or review.samples.newest()
    data = labels_file(
        review.catalog, review.labels, review.samples.said(drawn, run) if drawn else []
    )
    return _download(data, "labels.csv", "text/csv")


@router.get("/bundle.zip")
@open_to(Role.ADMIN, audit="export")
def bundle(review: ThisReview, run: ThisRun) -> Response:
    if (found := review.models.bundle(run.model_hash)) is None:
        raise HTTPException(404, "This server does not have that model's bundle.")
    data, folder = io.BytesIO(), f"model-{run.model_hash[:12]}"
    with zipfile.ZipFile(data, "w") as archive:
        for name in found.card.files:
            archive.write(found.path / name, f"{folder}/{name}")
    return _download(data.getvalue(), f"{folder}.zip", "application/zip")


def _download(data: bytes, name: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(data, headers=headers, media_type=media_type)
