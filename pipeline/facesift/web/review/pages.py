"""The pages themselves. Their links are relative, so a proxy may put them under any path."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from fastapi.responses import HTMLResponse

from facesift.evaluation.learning.cards import bases_of
from facesift.evaluation.statistics import reals_needed
from facesift.results.filters import Measure
from facesift.results.runs import Run
from facesift.web.rendering import Template
from facesift.web.review.models import folder_of
from facesift.web.review.session import signed_in
from facesift.web.review.state import Review, ThisReview
from facesift.web.shown import Totals, real_quantiles

Values = dict[str, Any]

_FOLDER = Path(__file__).with_name("page")
_MAY_LOAD = "img-src data: blob:; media-src blob:; connect-src 'self'"
_TO_ADD_UP = """SELECT status, score, peak_score, partial, flagged FROM videos
    WHERE model_hash = ? AND settings_id = ?"""
_FALSE_ALARMS = (0.1, 0.05, 0.01, 0.001)

router = APIRouter()


def _page(path: str) -> Callable[[Callable[[Review, Run], Values]], None]:
    """The function is named as its template, and gives that its own values."""

    def add(values_of: Callable[[Review, Run], Values]) -> None:
        @router.get(path)
        def show(
            review: ThisReview,
            reviewer: Annotated[str | None, Depends(signed_in)],
            run_id: Annotated[str, Query(alias="run")] = "",
        ) -> HTMLResponse:
            if reviewer is None:
                return _render("sign-in", reviewer=None, data={})
            runs = review.runs()
            run = next((each for each in runs if each.id == run_id), next(iter(runs), None))
            values: Values = _common(review, reviewer) | {"runs": runs, "run": run}
            if run is None or review.problem:
                return _render("welcome", **values)
            values |= _of_run(review, run, values["data"])
            values |= values_of(review, run)
            return _render(values.pop("template", values_of.__name__), **values)

    return add


def _render(name: str, **values: Any) -> HTMLResponse:
    page, policy = Template(_FOLDER, f"{name}.html", _MAY_LOAD).render(page=name, **values)
    headers = {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
    return HTMLResponse(page, headers=headers)


def _common(review: Review, reviewer: str) -> Values:
    options = review.site.options
    return {
        "reviewer": reviewer,
        "dest": review.site.store.location(),
        "problem": review.problem,
        "keeps_uploads": options.keep_uploads,
        "data": {"reviewer": reviewer, "mostBytes": options.max_upload_bytes},
    }


def _of_run(review: Review, run: Run, data: Values) -> Values:
    card = review.models.card(run.model_hash)
    totals = Totals.of(review.catalog.query(_TO_ADD_UP, *run.key))
    calibration = review.catalog.thresholds.in_force().get(run.key)
    data = data | {
        "run": run.id,
        "realQuantiles": real_quantiles(card),
        "histogram": totals.histograms[Measure.PEAK],
        "threshold": calibration and {"by": calibration.measure, "at": calibration.threshold},
    }
    return vars(totals) | {"card": card, "calibration": calibration, "data": data}


@_page("/")
def queue(_review: Review, _run: Run) -> Values:
    return {}


@_page("/sample")
def sample(review: Review, run: Run) -> Values:
    drawn = review.samples.of(run)
    needs = {fpr: reals_needed(fpr) for fpr in _FALSE_ALARMS}
    return {"sample": drawn, "needs": needs} | ({} if drawn else {"template": "no-sample"})


@_page("/learn")
def learn(review: Review, run: Run) -> Values:
    learned = [
        (each, card, review.site.store.location(folder_of(card)))
        for each in review.runs()
        if (card := review.models.card(each.model_hash)) and bases_of(card)
        if each.settings_id == run.settings_id and review.models.is_kept(card)
    ]
    offer = review.learning.offer(run)
    return {"offer": offer, "attempt": review.learning.attempt, "learned": learned[::-1]}


@_page("/overview")
def overview(review: Review, _run: Run) -> Values:
    histories = review.labels.histories()
    return {
        "written": datetime.now(UTC),
        "labelled": Counter(history.label for history in histories),
        "reviewers": Counter(name for history in histories for name in history.labels),
    }
