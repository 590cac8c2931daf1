"""What the pages' scripts ask about the sample, the threshold and learning, and the downloads."""

import io
import math
import zipfile
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from facesift.core.errors import FacesiftError
from facesift.evaluation.calibrate import calibrate
from facesift.evaluation.matching import Reason
from facesift.evaluation.statistics import reals_needed
from facesift.results.calibrations import PAGES_SAMPLE, save_calibration
from facesift.results.measures import Measure
from facesift.web.index import Row
from facesift.web.review.desk import Desk, ThisDesk, ThisRanking
from facesift.web.review.export import labels_file
from facesift.web.review.queue import PAGE
from facesift.web.review.rankings import Ranking
from facesift.web.review.sample import Sample
from facesift.web.review.session import Reviewer
from facesift.web.review.video_routes import listed

router = APIRouter()

Fpr = Annotated[float, Query(ge=0.001, lt=1)]


def _sample(desk: Desk, ranking: Ranking) -> Sample:
    if sample := desk.samples.of(ranking):
        return sample
    raise HTTPException(404, "No sample has been drawn for this ranking; draw one.")


def _member(row: Row, desk: Desk, reviewer: str) -> Row:
    return listed(row, desk, reviewer, blind=True) | {"number": row["number"]}


@router.post("/sample", status_code=204)
def draw(desk: ThisDesk, ranking: ThisRanking, reviewer: Reviewer) -> None:
    try:
        desk.samples.draw(ranking, reviewer, with_uploads=desk.site.options.keep_uploads)
    except FacesiftError as error:
        raise HTTPException(409, str(error)) from None


@router.get("/sample")
def sample(desk: ThisDesk, ranking: ThisRanking, reviewer: Reviewer, start: int = 0) -> Row:
    """A page of it, from that number, or else from just before its first gap."""
    drawn, has_more = _sample(desk, ranking), True
    if not start:
        begun = desk.samples.start(drawn, ranking)
        end = begun.gap["number"] if begun.gap else math.inf
        labelled = [row["number"] for row in begun.rows if row["verdict"] and row["number"] < end]
        start, has_more = min(labelled[-3:], default=1), begun.gap is not None
    rows = list(islice(desk.samples.members(drawn, ranking, start), PAGE + 1))
    return {
        "videos": [_member(row, desk, reviewer) for row in rows[:PAGE]],
        "next": rows[PAGE]["number"] if has_more and len(rows) > PAGE else None,
    }


@router.get("/sample/progress")
def progress(desk: ThisDesk, ranking: ThisRanking, reviewer: Reviewer, fpr: Fpr) -> Row:
    drawn, card = _sample(desk, ranking), desk.models.card(ranking.model_hash)
    start = desk.samples.start(drawn, ranking)
    _, matched = desk.samples.matched(drawn, start, ranking, card)
    disputed = next((row for row in start.rows if row["verdict"] == "disputed"), None)
    return {
        "needed": reals_needed(fpr),
        "reals": int((~matched.is_fake).sum()),
        "fakes": int(matched.is_fake.sum()),
        "learnedFrom": len(matched.left_out.get(Reason.TRAINED_ON, ())),
        "unjudged": len(start.unjudged),
        "gap": start.gap and _member(start.gap, desk, reviewer),
        "disputed": disputed and _member(disputed, desk, reviewer),
    }


@router.post("/threshold", status_code=204)
def set_threshold(desk: ThisDesk, ranking: ThisRanking, reviewer: Reviewer, fpr: Fpr) -> None:
    store, now = desk.site.store, datetime.now(UTC)
    desk.labels.follower.refresh()
    drawn, card = _sample(desk, ranking), desk.models.card(ranking.model_hash)
    start = desk.samples.start(drawn, ranking)
    run, matched = desk.samples.matched(drawn, start, ranking, card)
    try:
        calibration = calibrate(
            run,
            matched,
            Measure.SCORE,
            fpr,
            labels=PAGES_SAMPLE,
            store=store,
            set_by=reviewer,
            set_at=now,
        )
    except FacesiftError as error:
        raise HTTPException(409, str(error)) from None
    save_calibration(store, calibration)
    desk.samples.heed_corrections(map(desk.labels.of, start.rows))  # any that came meanwhile
    desk.index.thresholds.refresh()


@router.post("/learn", status_code=202)
def learn(desk: ThisDesk, ranking: ThisRanking, reviewer: Reviewer) -> None:
    desk.learning.learn(ranking, reviewer)


@router.post("/rerank", status_code=202)
def rerank(desk: ThisDesk, ranking: ThisRanking, reviewer: Reviewer) -> None:
    desk.learning.rank_the_rest(ranking, reviewer)


@router.get("/learn")
async def learning_step(desk: ThisDesk) -> Row:
    return {"step": desk.learning.attempt and desk.learning.attempt.step}


@router.get("/labels.csv")
def labels(desk: ThisDesk, ranking: ThisRanking) -> Response:
    drawn = desk.samples.of(ranking) or desk.samples.newest()
    data = labels_file(desk.index, desk.labels, desk.samples.said(drawn, ranking) if drawn else [])
    return _download(data, "labels.csv", "text/csv")


@router.get("/bundle.zip")
def bundle(desk: ThisDesk, ranking: ThisRanking) -> Response:
    if (found := desk.models.bundle(ranking.model_hash)) is None:
        raise HTTPException(404, "This server does not have that model's bundle.")
    data, folder = io.BytesIO(), f"model-{ranking.model_hash[:12]}"
    with zipfile.ZipFile(data, "w") as archive:
        for name in found.card.files:
            archive.write(found.path / name, f"{folder}/{name}")
    return _download(data.getvalue(), f"{folder}.zip", "application/zip")


def _download(data: bytes, name: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(data, headers=headers, media_type=media_type)
