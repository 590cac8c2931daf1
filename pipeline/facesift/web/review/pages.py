"""The pages themselves. Their links are relative, so a proxy may put them under any path."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from facesift.evaluation.learning.cards import bases_of
from facesift.evaluation.statistics import reals_needed
from facesift.results.filters import Measure
from facesift.results.runs import Run
from facesift.web.access.guard import NOBODY, Visitor, open_to
from facesift.web.access.roles import Caller, Role
from facesift.web.rendering import Template
from facesift.web.review.model_routes import threshold_stamp
from facesift.web.review.models import folder_of
from facesift.web.review.state import Review, ThisReview
from facesift.web.shown import Totals, real_quantiles, threshold_line
from facesift.web.site import Site

Values = dict[str, Any]

_FOLDER = Path(__file__).with_name("page")
_MAY_LOAD = "img-src data: blob:; media-src blob:; connect-src 'self'"
_TO_ADD_UP = """SELECT status, score, peak_score, partial, flagged, verdict FROM videos
    WHERE model_hash = ? AND settings_id = ?"""
_FALSE_ALARMS = (0.1, 0.05, 0.01, 0.001)
_USUAL_FPR, _DAYS_PLOTTED = 0.01, 60
_BY_DAY = """SELECT epoch_us(committed_at) // 86400000000 AS day, count(*) AS videos,
        count(*) FILTER (verdict = 'suspicious') AS suspicious
    FROM videos WHERE model_hash = ? AND settings_id = ? GROUP BY day ORDER BY day DESC LIMIT ?"""

router = APIRouter()


def _page(path: str) -> Callable[[Callable[[Review, Run], Values]], None]:
    """The function is named as its template, and gives that its own values."""

    def add(values_of: Callable[[Review, Run], Values]) -> None:
        @router.get(path)
        @open_to(NOBODY)  # who is shown the sign-in form, and nothing else
        def show(
            review: ThisReview,
            caller: Visitor,
            run_id: Annotated[str, Query(alias="run")] = "",
        ) -> HTMLResponse:
            if caller is None:
                return _render("sign-in", reviewer=None, data={}, has_sso=bool(review.site.sso))
            runs = review.runs()
            run = next((each for each in runs if each.id == run_id), next(iter(runs), None))
            values: Values = _common(review, caller) | {"runs": runs, "run": run}
            if run is None or review.problem:
                return _render("welcome", **values)
            values |= _of_run(review, run, values["data"])
            values |= values_of(review, run)
            return _render(values.pop("template", values_of.__name__), **values)

    return add


def refused_page(site: Site, refusal: str, status: int) -> HTMLResponse:
    page = _render("refused", data={}, refusal=refusal, home=site.public_url)
    page.status_code = status
    return page


def _render(name: str, **values: Any) -> HTMLResponse:
    page, policy = Template(_FOLDER, f"{name}.html", _MAY_LOAD).render(page=name, **values)
    headers = {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
    return HTMLResponse(page, headers=headers)


def _common(review: Review, caller: Caller) -> Values:
    options = review.site.options
    return {
        "reviewer": caller.name,
        "has_sso": bool(options.sso),
        "disputes": review.labels.disputes,
        "dest": review.site.store.location(),
        "problem": review.problem,
        "keeps_uploads": options.keep_uploads,
        "data": {
            "reviewer": caller.name,
            "isAdmin": caller.role is Role.ADMIN,
            "mostBytes": options.max_upload_bytes,
        },
    }


def _of_run(review: Review, run: Run, data: Values) -> Values:
    card = review.models.card(run.model_hash)
    totals = Totals.of(review.catalog.query(_TO_ADD_UP, *run.key))
    calibration = review.catalog.thresholds.in_force().get(run.key)
    data = data | {
        "run": run.id,
        "realQuantiles": real_quantiles(card),
        "histogram": totals.histograms[Measure.PEAK],
        "threshold": threshold_line(card, calibration),
        "thresholdStamp": threshold_stamp(review, run),
    }
    return vars(totals) | {"card": card, "calibration": calibration, "data": data}


@_page("/")
def queue(_review: Review, _run: Run) -> Values:
    return {}


@_page("/sample")
def sample(review: Review, run: Run) -> Values:
    drawn = review.samples.of(run)
    needs = {fpr: reals_needed(fpr) for fpr in _FALSE_ALARMS}
    # It opens at what was chosen before, or else at the strictest that the sample can reach.
    calibration = review.catalog.thresholds.in_force().get(run.key)
    within_reach = [
        fpr for fpr in needs if drawn and fpr >= _USUAL_FPR and needs[fpr] <= len(drawn.uris)
    ]
    fpr = (
        calibration.fpr
        if calibration and calibration.fpr in needs
        else min(within_reach, default=max(needs))
    )
    return {"sample": drawn, "needs": needs, "chosen_fpr": fpr} | (
        {} if drawn else {"template": "no-sample"}
    )


@_page("/learn")
def learn(review: Review, run: Run) -> Values:
    learned = [
        (each, card, review.site.store.location(folder_of(card)))
        for each in review.runs()
        if (card := review.models.card(each.model_hash)) and bases_of(card)
        if each.settings_id == run.settings_id and review.models.is_kept(card)
    ]
    offer = review.learning.offer(run)
    return {"offer": offer, "attempt": review.learning.latest(), "learned": learned[::-1]}


@_page("/overview")
def overview(review: Review, run: Run) -> Values:
    histories = review.labels.histories()
    return {
        "days": review.catalog.query(_BY_DAY, *run.key, _DAYS_PLOTTED).to_pylist()[::-1],
        "written": datetime.now(UTC),
        "labelled": Counter(history.label for history in histories),
        "reviewers": Counter(name for history in histories for name in history.labels),
    }
