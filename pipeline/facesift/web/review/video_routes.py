"""What the pages' scripts ask about videos: lists, pictures, clips, labels, and who has which."""

import asyncio
import json
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, Field, StringConstraints

from facesift.core.records import Status
from facesift.results.catalog import Row
from facesift.results.filters import Measure
from facesift.results.labels import Action, Entry, Label, OutdatedError
from facesift.results.rewriting import Rewriter, until_done
from facesift.results.runs import run_id
from facesift.web.access.guard import Reviewer, ThisCaller, note, open_to
from facesift.web.access.roles import Role
from facesift.web.api import screening
from facesift.web.api.bodies import SmallBodyRoute
from facesift.web.api.results import GivenFilters
from facesift.web.pictures.cache import Made
from facesift.web.report.document import document
from facesift.web.review.media import clip_start
from facesift.web.review.queue import PAGE, Show, Wanted, queue_page
from facesift.web.review.state import Review, ThisReview, ThisRun
from facesift.web.shown import as_shown
from facesift.web.similar import NoHashesError

router, uploads = APIRouter(route_class=SmallBodyRoute), APIRouter()

Id = Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]
Ids = Annotated[list[Id], Field(max_length=2 * PAGE)]
Tab = Annotated[str, StringConstraints(max_length=32)]  # which of a reviewer's, in the browser
# All that the sample shows of a row. None of it follows from a score, as the number of faces
# that were scored and the gaps between them do.
_BLIND = ("uri", "copies", "partial", "duration_s", "covered_s", "face_px")


def listed(row: Row, review: Review, reviewer: str, *, blind: bool = False) -> Row:
    video = as_shown(row)
    if blind:
        video = {name: video[name] for name in _BLIND}
    marks = _marks(row, review, reviewer, blind)
    return video | {"id": row["result_id"], "status": row["status"]} | marks


def _marks(row: Row, review: Review, reviewer: str, blind: bool) -> Row:
    history = review.labels.of(row)
    label = history.blind_label if blind else history.label
    return {"label": label, "others": review.holds.others_on(row, reviewer)}


@router.get("/queue")
@open_to(Role.REVIEW)
def queue(
    review: ThisReview,
    run: ThisRun,
    reviewer: Reviewer,
    filters: GivenFilters,
    show: Show | Status = Show.TO_REVIEW,
    search: Annotated[str, Query(max_length=1200)] = "",
    by: Measure = Measure.PEAK,
    highest: Annotated[float, Query(ge=-1, le=1)] = 1,
    first_uri: str = "",
) -> Response:
    wanted = Wanted(
        show=show, search=search, by=by, filters=filters, highest=highest, first_uri=first_uri
    )
    page, after = queue_page(review.media.finder, run, wanted), None
    fakes = review.site.cases.fakes_matched(page.rows)
    videos = [
        listed(row, review, reviewer)
        | {"number": row["rank"], "edits": row["edits"], "matchesFake": bool(fake)}
        for row, fake in zip(page.rows, fakes, strict=True)
    ]
    if row := page.after:
        after = {"highest": -1 if row["value"] is None else row["value"], "first_uri": row["uri"]}
    return JSONResponse({"videos": videos, "next": after, "hidden": page.hidden})


@router.get("/videos/{result_id}")
@open_to(Role.REVIEW)
def video(result_id: Id, review: ThisReview, run: ThisRun, reviewer: Reviewer) -> Row:
    """Its video's current row in this run, whichever row the id is of."""
    found = review.catalog.query("SELECT uri FROM stored WHERE result_id = ?", result_id)
    if not len(found):
        review.catalog.follower.refresh()  # a link may come sooner than the row
        found = review.catalog.query("SELECT uri FROM stored WHERE result_id = ?", result_id)
    if not (uris := found["uri"].to_pylist()):
        raise HTTPException(404, "The video of this link has been forgotten, or screened again.")
    for row in review.catalog.rows_with(run, "uri", uris).values():
        return listed(row, review, reviewer)
    raise HTTPException(404, "That video is not in this ranking; choose another at the top.")


@router.get("/videos/{result_id}/similar")
@open_to(Role.REVIEW, audit="view")
def similar(result_id: Id, review: ThisReview) -> Row:
    try:
        return {"edits": review.media.finder.like_row(review.row(result_id))}
    except NoHashesError as error:
        return {"edits": [], "problem": str(error)}


@router.get("/videos/{result_id}/faces")
@open_to(Role.REVIEW, audit="view")
async def faces(
    result_id: Id,
    review: ThisReview,
    track: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
    blind: bool = False,
) -> Response:
    row = await asyncio.to_thread(review.row, result_id)
    made = await _finished(review.media.faces(row, track, blind=blind))
    return Response(made.data, media_type=made.media_type)


@router.get("/videos/{result_id}/document")
@open_to(Role.REVIEW, audit="export")
async def printable(result_id: Id, review: ThisReview) -> Response:
    row = await asyncio.to_thread(review.row, result_id)
    shown = json.loads((await _finished(review.media.faces(row, None, blind=False))).data)
    return await asyncio.to_thread(_document, row, shown, review)


def _document(row: Row, shown: Row, review: Review) -> Response:
    calibration = review.catalog.thresholds.in_force().get((row["model_hash"], row["settings_id"]))
    page, policy = document(row, shown, review.models.card(row["model_hash"]), calibration)
    return HTMLResponse(
        page, headers={"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
    )


@router.get("/videos/{result_id}/clip")
@open_to(Role.REVIEW, audit="view")
async def clip(
    result_id: Id, review: ThisReview, at: Annotated[float | None, Query(ge=0, le=1e9)] = None
) -> Response:
    row = await asyncio.to_thread(review.row, result_id)
    made = await _finished(review.media.clip(row, start_s := clip_start(row, at)))
    if made.problem:
        return JSONResponse({"problem": made.problem})
    return Response(made.data, headers={"X-Start": str(start_s)}, media_type=made.media_type)


async def _finished(answer: Future[Made]) -> Made:
    return await asyncio.shield(asyncio.wrap_future(answer))  # others may be waiting for it too


class Candidates(BaseModel):
    ids: Ids
    unlabelled: bool
    tab: Tab = ""
    blind: bool = False


@router.post("/take")
@open_to(Role.REVIEW)
def take(given: Candidates, review: ThisReview, reviewer: Reviewer) -> Row:
    """Holds the first of them that nobody else has open."""
    rows = review.rows(given.ids).values()

    def needs_label(row: Row) -> bool:
        if given.blind:
            return not review.labels.of(row).blind_label and review.samples.can_be_seen(row)
        return not review.labels.of(row).label

    # Lazily, so that it is judged under the holds' lock: a label may come just before a release.
    fit = (row for row in rows if not given.unlabelled or needs_label(row))
    row = review.holds.take(fit, reviewer, given.tab)
    return {"id": row and row["result_id"]}


class Watching(BaseModel):
    ids: Ids
    open: Id | None
    holding: bool
    tab: Tab = ""
    blind: bool = False


@router.post("/watch")
@open_to(Role.REVIEW)
def watch(given: Watching, review: ThisReview, reviewer: Reviewer) -> Row:
    """What has become of a page's videos. One that is left out has been forgotten or replaced."""
    rows = review.rows(given.ids)
    history = []
    if row := rows.get(given.open or ""):
        history = _history(row, review, given.blind)
        if given.holding:
            review.holds.hold(row, reviewer, given.tab)
    marks = {key: _marks(row, review, reviewer, given.blind) for key, row in rows.items()}
    return {
        "marks": marks,
        "history": history,
        "reviewer": reviewer,
        "disputes": review.labels.disputes,
    }


def _history(row: Row, review: Review, blind: bool) -> list[Row]:
    history = review.labels.of(row)
    # What was said with the score showing gives the score away.
    is_hidden = blind and not history.blind_label
    return [
        {
            name: getattr(entry, name)
            for name in ("reviewer", "committed_at", "action", "label", "note")
        }
        | {"id": entry.entry_id, "undone": entry.entry_id in history.undone}
        | {"stands": entry in history.labels.values()}
        for entry in history.entries
        if entry.action != Action.UNDO and (entry.is_blind or not is_hidden)
    ]


class Said(BaseModel):
    id: Id  # the page's own, so that it may send an entry again
    action: Action
    label: Label | None = None
    drawn: Literal["random", "rank"] = "rank"
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""
    undoes: Id | None = None
    having_seen: int | None = None  # how many labels its history showed


@router.post("/videos/{result_id}/entries", status_code=204)
@open_to(Role.REVIEW, audit="label")
def save(
    result_id: Id, said: Said, request: Request, review: ThisReview, reviewer: Reviewer
) -> None:
    try:
        until_done(lambda: _save(result_id, said, review, reviewer))
    except OutdatedError:
        raise HTTPException(409, "A colleague has just labelled it; read that first.") from None
    note(request, action=said.action, label=said.label)


def _save(result_id: str, said: Said, review: Review, reviewer: str) -> None:
    rewriter = Rewriter(review.site.store)
    review.heed_erasures()
    row, is_label = review.row(result_id), said.action in (Action.LABEL, Action.SETTLE)
    given = [said.label, said.note, said.undoes]
    if [*map(bool, given)] != [is_label, said.action is Action.NOTE, said.action is Action.UNDO]:
        raise HTTPException(422, f"That is not what the action {said.action} takes.")
    own = {each.entry_id for each in review.labels.of(row).entries if each.reviewer == reviewer}
    if said.undoes and said.undoes not in own:
        raise HTTPException(403, "Only whoever made an entry can undo it.")
    if is_label and (unseen := review.media.why_unseen(row)):
        raise HTTPException(409, f"{unseen} Only what is seen can be labelled.")
    if is_label and row["status"] in (Status.UNREADABLE, Status.TOO_LARGE):
        raise HTTPException(409, "It has no picture, and only what is seen can be labelled.")
    if said.action is Action.SETTLE:
        review.labels.follower.refresh()
    entry = Entry(
        entry_id=said.id,
        uri=row["uri"],
        version=row["version"],
        sha256=row["sha256"],
        reviewer=reviewer,
        committed_at=datetime.now(UTC),
        action=said.action.value,
        label=said.label,
        drawn=said.drawn,
        note=said.note or None,
        undoes=said.undoes,
    )
    review.labels.save(entry, rewriter, having_seen=said.having_seen)
    review.samples.heed_corrections([review.labels.of(row)])


@uploads.post("/check")
@open_to(Role.REVIEW)
async def check(request: Request, review: ThisReview, caller: ThisCaller, name: str) -> Row:
    row = await screening.check(request, review.site, caller, screening.Submission(name))
    video = as_shown(row) | {"matchesFake": bool(row["matches_fake"])}
    video |= {"id": row["result_id"], "status": row["status"], "standing": row["standing"]}
    return video | {"run": run_id(row["model_hash"], row["settings_id"])}
