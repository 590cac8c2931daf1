"""Routes that look results up, whichever job wrote them."""

from copy import copy
from dataclasses import fields, make_dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query

from facesift.results import export
from facesift.results.catalog import Row
from facesift.results.filters import Filters
from facesift.results.queries import Ranking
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
def results(
    site: ThisSite,
    filters: GivenFilters,
    uri: str | None = None,
    sha256: Annotated[str | None, Query(description="Of the file's bytes.")] = None,
    model_hash: Annotated[str | None, Query(description="The server's first, by default.")] = None,
    settings_id: Annotated[str | None, Query(description="The server's own, by default.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=2**53)] = 0,
) -> Row:
    """Current rows, the highest score first and unscored videos last.

    Scores compare only within one model and settings, so a list is of one. A look-up by `uri` or
    `sha256` finds the rows of all.
    """
    _require_up_to_date(site)
    if filters.flagged or (uri is None and sha256 is None):
        model_hash = model_hash or next(iter(site.cards))
        settings_id = settings_id or site.job_options.settings.id
    # An empty list must not pass for a clean archive.
    if filters.flagged and (model_hash, settings_id) not in site.catalog.thresholds.in_force():
        raise HTTPException(400, "No threshold flags these rows; run `facesift calibrate`.")
    exact = {"uri": uri, "sha256": sha256 and sha256.lower()}
    exact |= {"model_hash": model_hash, "settings_id": settings_id}
    conditions = [(f"{name} = ?", value) for name, value in exact.items() if value is not None]
    found = Ranking(conditions=conditions + filters.conditions()).rows(
        site.catalog, limit + 1, offset
    )
    rows = list(export.iterate(site.catalog.exported(found)))
    return {
        "results": [with_standing(row, site) for row in rows[:limit]],
        "next_offset": offset + limit if len(rows) > limit else None,
    }


@router.get("/results/{result_id}", response_model=shapes.Row, responses=shapes.problems(404))
def result(result_id: str, site: ThisSite) -> Row:
    """One row, for as long as it is its video's current one."""
    _require_up_to_date(site)
    for row in site.catalog.rows("result_id = ?", result_id):
        return with_standing(row, site)
    raise HTTPException(404, "No current row has that id; look the video up by its uri.")


def with_standing(row: Row, site: Site) -> Row:
    card = site.cards.get(row["model_hash"])
    standing = card and card.among_reals(row["score"], with_motion=row["motion_score"] is not None)
    return row | {"standing": standing or None}


def _require_up_to_date(site: Site) -> None:
    if problem := site.catalog.follower.problem:
        raise HTTPException(503, problem)
