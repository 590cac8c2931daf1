"""What the pages' scripts ask about videos: lists, pictures, clips, labels, and who has which."""

import asyncio
import json
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, StringConstraints

from facesift.core.records import Status
from facesift.results.measures import Measure
from facesift.results.rewriting import Rewriter, until_done
from facesift.web.api import screening
from facesift.web.index import Row
from facesift.web.review.cache import Made
from facesift.web.review.desk import Desk, ThisDesk, ThisRanking
from facesift.web.review.evidence import clip_start
from facesift.web.review.labels import Action, Entry, Label
from facesift.web.review.queue import PAGE, Show, Wanted
from facesift.web.review.rankings import ranking_id, rows_named
from facesift.web.review.session import Reviewer
from facesift.web.review.small_bodies import SmallBodyRoute
from facesift.web.shown import as_shown

router, uploads = APIRouter(route_class=SmallBodyRoute), APIRouter()

Id = Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]
Ids = Annotated[list[Id], Field(max_length=2 * PAGE)]
# All that the sample shows of a row. None of it follows from a score, as the number of faces
# that were scored and the gaps between them do.
_BLIND = ("uri", "copies", "partial", "duration_s", "covered_s", "face_px")


def listed(row: Row, desk: Desk, reviewer: str, *, blind: bool = False) -> Row:
    video = as_shown(row)
    if blind:
        video = {name: video[name] for name in _BLIND}
    marks = _marks(row, desk, reviewer, blind)
    return video | {"id": row["result_id"], "status": row["status"]} | marks


def _marks(row: Row, desk: Desk, reviewer: str, blind: bool) -> Row:
    history = desk.labels.of(row)
    verdict = history.blind_verdict if blind else history.verdict
    return {"verdict": verdict, "others": desk.holds.others_on(row, reviewer)}


def _rows(desk: Desk, ids: list[str]) -> list[Row]:
    """In that order, without those that are no longer current."""
    found = desk.index.select(
        "WHERE result_id IN (SELECT value FROM json_each(?))", [json.dumps(ids)]
    )
    return sorted(found, key=lambda row: ids.index(row["result_id"]))


@router.get("/queue")
def queue(
    desk: ThisDesk,
    ranking: ThisRanking,
    reviewer: Reviewer,
    show: Show | Status = Show.TO_REVIEW,
    search: Annotated[str, Query(max_length=1200)] = "",
    by: Measure = Measure.PEAK,
    highest: Annotated[float, Query(ge=0, le=1)] = 1,
    start: Annotated[int, Query(ge=0, lt=2**63)] = 0,
) -> Response:
    wanted = Wanted(show=show, search=search, by=by, highest=highest, start=start)
    page = desk.queue.page(ranking, wanted)
    videos = [listed(row, desk, reviewer) for row in page.rows]
    # As text, since a script's numbers have only 53 bits.
    after = page.next_start and str(page.next_start)
    return JSONResponse({"videos": videos, "by": page.by, "next": after})


@router.get("/videos/{result_id}")
def video(result_id: Id, desk: ThisDesk, ranking: ThisRanking, reviewer: Reviewer) -> Row:
    """Its row in this ranking, whichever the id is of."""
    uri = desk.row(result_id)["uri"]
    for row in rows_named(desk.index, ranking, [uri]).values():
        return listed(row, desk, reviewer)
    raise HTTPException(404, "That video is not in this ranking; choose another at the top.")


@router.get("/videos/{result_id}/faces")
async def faces(
    result_id: Id,
    desk: ThisDesk,
    track: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
    blind: bool = False,
) -> Response:
    row = await asyncio.to_thread(desk.row, result_id)
    made = await _finished(desk.evidence.faces(row, track, blind=blind))
    return Response(made.data, media_type=made.media_type)


@router.get("/videos/{result_id}/clip")
async def clip(
    result_id: Id, desk: ThisDesk, at: Annotated[float | None, Query(ge=0, le=1e9)] = None
) -> Response:
    row = await asyncio.to_thread(desk.row, result_id)
    made = await _finished(desk.evidence.clip(row, start_s := clip_start(row, at)))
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
def take(given: Candidates, desk: ThisDesk, reviewer: Reviewer) -> Row:
    """Holds the first of them that nobody else has open."""
    rows = _rows(desk, given.ids)

    def needs_label(row: Row) -> bool:
        if given.blind:
            return not desk.labels.of(row).blind_verdict and desk.samples.can_be_seen(row)
        return not desk.labels.of(row).verdict

    # Lazily, so that it is judged under the holds' lock: a label may come just before a release.
    fit = (row for row in rows if not given.unlabelled or needs_label(row))
    row = desk.holds.take(fit, reviewer)
    return {"id": row and row["result_id"]}


class Watching(BaseModel):
    ids: Ids
    open: Id | None
    holding: bool
    blind: bool = False


@router.post("/watch")
def watch(given: Watching, desk: ThisDesk, reviewer: Reviewer) -> Row:
    """What has become of a page's videos. One that is left out has been forgotten or replaced."""
    rows = {row["result_id"]: row for row in _rows(desk, given.ids)}
    history = []
    if row := rows.get(given.open):
        history = _history(row, desk, given.blind)
        if given.holding:
            desk.holds.hold(row, reviewer)
    marks = {key: _marks(row, desk, reviewer, given.blind) for key, row in rows.items()}
    return {"marks": marks, "history": history, "reviewer": reviewer}


def _history(row: Row, desk: Desk, blind: bool) -> list[Row]:
    history = desk.labels.of(row)
    # What was said with the score showing gives the score away.
    is_hidden = blind and not history.blind_verdict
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
def save(result_id: Id, said: Said, desk: ThisDesk, reviewer: Reviewer) -> None:
    until_done(lambda: _save(result_id, said, desk, reviewer))


def _save(result_id: str, said: Said, desk: Desk, reviewer: str) -> None:
    rewriter = Rewriter(desk.site.store)
    desk.heed_erasures()
    row, is_label = desk.row(result_id), said.action in (Action.LABEL, Action.SETTLE)
    given = [said.label, said.note, said.undoes]
    if [*map(bool, given)] != [is_label, said.action is Action.NOTE, said.action is Action.UNDO]:
        raise HTTPException(422, f"That is not what the action {said.action} takes.")
    own = {each.entry_id for each in desk.labels.of(row).entries if each.reviewer == reviewer}
    if said.undoes and said.undoes not in own:
        raise HTTPException(403, "Only whoever made an entry can undo it.")
    if is_label and said.drawn == "random" and (unseen := desk.evidence.why_unseen(row)):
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
    desk.labels.save(entry, rewriter)
    desk.samples.heed_corrections([desk.labels.of(row)])


@uploads.post("/check")
async def check(request: Request, desk: ThisDesk, name: str) -> Row:
    row = await screening.check(request, desk.site, name)
    video = as_shown(row | {"copies": 1})
    video |= {"id": row["result_id"], "status": row["status"], "standing": row["standing"]}
    return video | {"run": ranking_id(row["model_hash"], row["settings_id"])}
