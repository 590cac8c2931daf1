"""Routes that look results up, whichever job wrote them."""

from copy import copy
from dataclasses import fields, make_dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query

from facesift.results import export
from facesift.results.cases import with_metadata_parsed
from facesift.results.catalog import Row
from facesift.results.filters import Condition, Filters, Measure
from facesift.results.queries import Ranking
from facesift.web.access.guard import ThisCaller, open_to
from facesift.web.access.roles import Caller, Role
from facesift.web.api import shapes
from facesift.web.site import Site, ThisSite

router = APIRouter(prefix="/v1", tags=["Results"])

_PARAMETERS = [
    (f.name, Annotated[f.type, Query(description=f.metadata["help"], **f.metadata["bounds"])], f)
    for f in map(copy, fields(Filters))
]
_FiltersInQuery = make_dataclass("Filters", _PARAMETERS, bases=(Filters,), frozen=True)
GivenFilters = Annotated[Filters, Depends(_FiltersInQuery)]


@router.get("/results", response_model=shapes.Page, responses=shapes.problems(400))
@open_to(Role.SUBMIT, audit="export")
def results(
    site: ThisSite,
    caller: ThisCaller,
    filters: GivenFilters,
    uri: str | None = None,
    sha256: Annotated[str | None, Query(description="Of the file's bytes.")] = None,
    model_hash: Annotated[str | None, Query(description="The server's first, by default.")] = None,
    settings_id: Annotated[str | None, Query(description="The server's own, by default.")] = None,
    by: Annotated[Measure, Query(description="What ranks, and is bounded.")] = Measure.PEAK,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=2**53)] = 0,
) -> Row:
    """Current rows, the highest peak first and unscored videos last.

    Scores compare only within one model and settings, so a list is of one. A look-up by `uri` or
    `sha256` finds the rows of all. A `submit` key finds only what it has submitted.
    """
    require_up_to_date(site)
    if filters.flagged or (uri is None and sha256 is None):
        model_hash = model_hash or next(iter(site.cards))
        settings_id = settings_id or site.job_options.settings.id
    # An empty list must not pass for a clean archive.
    if filters.flagged and (model_hash, settings_id) not in site.catalog.thresholds.in_force():
        raise HTTPException(400, "No threshold flags these rows; run `facesift calibrate`.")
    exact = {"uri": uri, "sha256": sha256 and sha256.lower()}
    exact |= {"model_hash": model_hash, "settings_id": settings_id}
    conditions: list[Condition] = [
        (f"{name} = ?", value) for name, value in exact.items() if value is not None
    ]
    if caller.only_own:
        conditions.append(
            ("uri IN (SELECT unnest(?::TEXT[]))", site.cases.submitted_by(caller.name))
        )
    found = Ranking(by=by, conditions=conditions + filters.conditions()).rows(
        site.catalog, limit + 1, offset
    )
    rows = list(export.iterate(site.catalog.exported(found)))
    return {
        "results": as_answers(rows[:limit], site, caller),
        "next_offset": offset + limit if len(rows) > limit else None,
    }


@router.get("/results/{result_id}", response_model=shapes.Row, responses=shapes.problems(404))
@open_to(Role.SUBMIT)
def result(result_id: str, site: ThisSite, caller: ThisCaller) -> Row:
    """One row, for as long as it is its video's current one."""
    return as_answers([current_row(result_id, site, caller)], site, caller)[0]


@router.delete("/results/{result_id}", status_code=204, responses=shapes.problems(404))
@open_to(Role.ADMIN, audit="erasure")
def erase(result_id: str, site: ThisSite, caller: ThisCaller) -> None:
    """Erases all that the output holds of that row's video, as `facesift forget` does."""
    uri = current_row(result_id, site, caller)["uri"]
    site.erase(lambda uris: {uri}.intersection(uris))


def current_row(result_id: str, site: Site, caller: Caller) -> Row:
    require_up_to_date(site)
    for row in site.catalog.rows("result_id = ?", result_id):
        if may_see(row["uri"], site, caller):
            return row
    raise HTTPException(404, "No current row has that id; look the video up by its uri.")


def may_see(uri: str, site: Site, caller: Caller) -> bool:
    if caller.only_own and uri not in site.cases.submitted_by(caller.name):
        site.cases.follower.refresh()  # it may have asked another server
        return uri in site.cases.submitted_by(caller.name)
    return True


def as_answers(rows: list[Row], site: Site, caller: Caller) -> list[Row]:
    answers = []
    for row, about in zip(rows, site.cases.about(rows, caller.only_own), strict=True):
        card, moves = site.cards.get(row["model_hash"]), row["motion_score"] is not None
        standing = card and card.among_reals(row["score"], with_motion=moves)
        answers.append(with_metadata_parsed(row | about | {"standing": standing or None}))
    return answers


def require_up_to_date(site: Site) -> None:
    if problem := site.catalog.follower.problem:
        raise HTTPException(503, problem)
