"""What the pages' scripts ask about videos: lists, pictures, clips, labels, and who has which."""

import asyncio
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, StringConstraints

from facesift.core.records import Status
from facesift.results.catalog import Row
from facesift.results.filters import Measure
from facesift.results.rewriting import Rewriter, until_done
from facesift.results.runs import run_id
from facesift.web.api import screening
from facesift.web.api.bodies import SmallBodyRoute
from facesift.web.api.results import GivenFilters
from facesift.web.pictures.cache import Made
from facesift.web.review.labels import Action, Entry, Label
from facesift.web.review.media import clip_start
from facesift.web.review.queue import PAGE, Show, Wanted, queue_page
from facesift.web.review.session import Reviewer
from facesift.web.review.state import Review, ThisReview, ThisRun
from facesift.web.shown import as_shown

router, uploads = APIRouter(route_class=SmallBodyRoute), APIRouter()

Id = Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]
Ids = Annotated[list[Id], Field(max_length=2 * PAGE)]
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
    rows = queue_page(review.catalog, review.labels, run, wanted)
    videos, after = [listed(row, review, reviewer) for row in rows[:PAGE]], None
    for row in rows[PAGE:]:
        after = {"highest": -1 if row["value"] is None else row["value"], "first_uri": row["uri"]}
    return JSONResponse({"videos": videos, "next": after})


@router.get("/videos/{result_id}")
def video(result_id: Id, review: ThisReview, run: ThisRun, reviewer: Reviewer) -> Row:
    """Its row in this run, whichever the id is of."""
    uri = review.row(result_id)["uri"]
    for row in review.catalog.rows_with(run, "uri", [uri]).values():
        return listed(row, review, reviewer)
    raise HTTPException(404, "That video is not in this ranking; choose another at the top.")


@router.get("/videos/{result_id}/faces")
async def faces(
    result_id: Id,
    review: ThisReview,
    track: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
    blind: bool = False,
) -> Response:
    row = await asyncio.to_thread(review.row, result_id)
    made = await _finished(review.media.faces(row, track, blind=blind))
    return Response(made.data, media_type=made.media_type)


@router.get("/videos/{result_id}/clip")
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
    blind: bool = False


@router.post("/take")
def take(given: Candidates, review: ThisReview, reviewer: Reviewer) -> Row:
    """Holds the first of them that nobody else has open."""
    rows = review.rows(given.ids).values()

    def needs_label(row: Row) -> bool:
        if given.blind:
            return not review.labels.of(row).blind_label and review.samples.can_be_seen(row)
        return not review.labels.of(row).label

    # Lazily, so that it is judged under the holds' lock: a label may come just before a release.
    fit = (row for row in rows if not given.unlabelled or needs_label(row))
    row = review.holds.take(fit, reviewer)
    return {"id": row and row["result_id"]}


class Watching(BaseModel):
    ids: Ids
    open: Id | None
    holding: bool
    blind: bool = False


@router.post("/watch")
def watch(given: Watching, review: ThisReview, reviewer: Reviewer) -> Row:
    """What has become of a page's videos. One that is left out has been forgotten or replaced."""
    rows = review.rows(given.ids)
    history = []
    if row := rows.get(given.open or ""):
        history = _history(row, review, given.blind)
        if given.holding:
            review.holds.hold(row, reviewer)
    marks = {key: _marks(row, review, reviewer, given.blind) for key, row in rows.items()}
    return {"marks": marks, "history": history, "reviewer": reviewer}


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


@router.post("/videos/{result_id}/entries", status_code=204)
def save(result_id: Id, said: Said, review: ThisReview, reviewer: Reviewer) -> None:
    until_done(lambda: _save(result_id, said, review, reviewer))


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
    if is_label and said.drawn == "random" and (unseen := review.media.why_unseen(row)):
        raise HTTPException(409, f"{unseen} In the sample, only what is seen can be labelled.")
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
    review.labels.save(entry, rewriter)
    review.samples.heed_corrections([review.labels.of(row)])


@uploads.post("/check")
async def check(request: Request, review: ThisReview, name: str) -> Row:
    row = await screening.check(request, review.site, name)
    video = as_shown(row)
    video |= {"id": row["result_id"], "status": row["status"], "standing": row["standing"]}
    return video | {"run": run_id(row["model_hash"], row["settings_id"])}
