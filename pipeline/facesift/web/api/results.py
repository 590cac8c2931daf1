"""Routes that look results up, whichever job wrote them."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from facesift.core.records import Status
from facesift.web.api import shapes
from facesift.web.index import Row
from facesift.web.site import Site, ThisSite

router = APIRouter(prefix="/v1", tags=["Results"])


@router.get("/results", response_model=shapes.Page, responses=shapes.problems(400))
def results(
    site: ThisSite,
    uri: str | None = None,
    sha256: Annotated[str | None, Query(description="Of the file's bytes.")] = None,
    status: Status | None = None,
    flagged: Annotated[bool, Query(description="Only those above the threshold.")] = False,
    min_score: Annotated[float | None, Query(ge=0, le=1)] = None,
    model_hash: Annotated[str | None, Query(description="The server's first, by default.")] = None,
    settings_id: Annotated[str | None, Query(description="The server's own, by default.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=2**53)] = 0,
) -> Row:
    """Current rows, the highest score first and unscored videos last.

    Scores compare only within one model and settings, so a list is of one. A look-up by `uri` or
    `sha256` finds the rows of all.
    """
    _check_index(site)
    if flagged or (uri is None and sha256 is None):
        model_hash = model_hash or next(iter(site.cards))
        settings_id = settings_id or site.job_options.settings.id
    conditions: dict[str, Any] = {
        "uri = ?": uri,
        "sha256 = ?": sha256 and sha256.lower(),
        "status = ?": status and status.value,
        "score >= ?": min_score,
        "model_hash = ?": model_hash,
        "settings_id = ?": settings_id,
    }
    if flagged:
        calibration = site.index.thresholds.of(model_hash or "", settings_id or "")
        if calibration is None:  # an empty list must not pass for a clean archive
            raise HTTPException(400, "No threshold flags these rows; run `facesift calibrate`.")
        conditions[f"{calibration.measure.column} > ?"] = calibration.threshold
    given = {test: value for test, value in conditions.items() if value is not None}
    rows = site.index.select(
        f"WHERE {' AND '.join(given)} ORDER BY score DESC, uri LIMIT ? OFFSET ?",
        [*given.values(), limit + 1, offset],
    )
    return {
        "results": [with_standing(row, site) for row in rows[:limit]],
        "next_offset": offset + limit if len(rows) > limit else None,
    }


@router.get("/results/{result_id}", response_model=shapes.Row, responses=shapes.problems(404))
def result(result_id: str, site: ThisSite) -> Row:
    """One row, for as long as it is its video's current one."""
    _check_index(site)
    for row in site.index.select("WHERE result_id = ?", [result_id]):
        return with_standing(row, site)
    raise HTTPException(404, "No current row has that id; look the video up by its uri.")


def with_standing(row: Row, site: Site) -> Row:
    card = site.cards.get(row["model_hash"])
    standing = card and card.standing(row["score"], with_motion=row["motion_score"] is not None)
    return row | {"standing": standing or None}


def _check_index(site: Site) -> None:
    if site.index.problem:
        raise HTTPException(503, site.index.problem)
