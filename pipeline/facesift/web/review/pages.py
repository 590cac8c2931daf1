"""The pages themselves. Their links are relative, so a proxy may put them under any path."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends
from fastapi.responses import HTMLResponse

from facesift.evaluation.learning.cards import bases_of
from facesift.evaluation.statistics import reals_needed
from facesift.web.rendering import Template
from facesift.web.review.desk import Desk, ThisDesk
from facesift.web.review.models import folder_of
from facesift.web.review.rankings import Ranking, Totals, count_flagged, rankings_in
from facesift.web.review.session import signed_in
from facesift.web.shown import real_quantiles

Values = dict[str, Any]

_FOLDER = Path(__file__).with_name("page")
_MAY_LOAD = "img-src data: blob:; media-src blob:; connect-src 'self'"
_EVERYWHERE = ("pages.css", "server.js", "uploads.js")
_REVIEWING = ("player.js", "history.js", "evidence.js", "list.js", "reviewing.js")
_SCRIPTS = {
    "queue": (*_REVIEWING, "queue.js"),
    "sample": (*_REVIEWING, "sample.js"),
    "learn": ("learn.js",),
    "overview": ("overview.js",),
}
_FALSE_ALARMS = (0.1, 0.05, 0.01, 0.001)

router = APIRouter()


def _page(path: str) -> Callable[[Callable[[Desk, Ranking], Values]], None]:
    """The function is named as its template, and gives that its own values."""

    def add(values_of: Callable[[Desk, Ranking], Values]) -> None:
        @router.get(path)
        def show(
            desk: ThisDesk, reviewer: Annotated[str | None, Depends(signed_in)], run: str = ""
        ) -> HTMLResponse:
            if reviewer is None:
                return _render("sign-in", reviewer=None, data={})
            rankings = rankings_in(desk.index)
            ranking = next(
                (each for each in rankings if each.id == run), next(iter(rankings), None)
            )
            values: Values = _common(desk, reviewer) | {"rankings": rankings, "run": ranking}
            if ranking is None or desk.problem:
                return _render("welcome", **values)
            values |= _of_ranking(desk, ranking, values["data"])
            values |= values_of(desk, ranking)
            return _render(values.pop("template", values_of.__name__), **values)

    return add


def _render(name: str, **values: Any) -> HTMLResponse:
    assets = (*_EVERYWHERE, *_SCRIPTS.get(name, ()), "ready.js")
    template = Template(_FOLDER, f"{name}.html", assets, _MAY_LOAD)
    page, policy = template.render(page=name, **values)
    headers = {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
    return HTMLResponse(page, headers=headers)


def _common(desk: Desk, reviewer: str) -> Values:
    options = desk.site.options
    return {
        "reviewer": reviewer,
        "dest": desk.site.store.location(),
        "problem": desk.problem,
        "keeps_uploads": options.keep_uploads,
        "data": {"reviewer": reviewer, "mostBytes": options.max_upload_bytes},
    }


def _of_ranking(desk: Desk, ranking: Ranking, data: Values) -> Values:
    card, totals = desk.models.card(ranking.model_hash), Totals.of(desk.index, ranking)
    calibration = ranking.calibration(desk.index)
    data = data | {
        "run": ranking.id,
        "realQuantiles": real_quantiles(card),
        "histogram": totals.histogram,
        "threshold": calibration and {"by": calibration.measure, "at": calibration.threshold},
    }
    return vars(totals) | {"card": card, "calibration": calibration, "data": data}


@_page("/")
def queue(_desk: Desk, _ranking: Ranking) -> Values:
    return {}


@_page("/sample")
def sample(desk: Desk, ranking: Ranking) -> Values:
    drawn = desk.samples.of(ranking)
    needs = {fpr: reals_needed(fpr) for fpr in _FALSE_ALARMS}
    return {"sample": drawn, "needs": needs} | ({} if drawn else {"template": "no-sample"})


@_page("/learn")
def learn(desk: Desk, ranking: Ranking) -> Values:
    learned = [
        (each, card, desk.site.store.location(folder_of(card)))
        for each in rankings_in(desk.index)
        if (card := desk.models.card(each.model_hash)) and bases_of(card)
        if each.settings_id == ranking.settings_id and desk.models.is_kept(card)
    ]
    offer = desk.learning.offer(ranking)
    return {"offer": offer, "attempt": desk.learning.attempt, "learned": learned[::-1]}


@_page("/overview")
def overview(desk: Desk, ranking: Ranking) -> Values:
    calibration, histories = ranking.calibration(desk.index), desk.labels.histories()
    return {
        "flagged": calibration and count_flagged(desk.index, ranking, calibration),
        "written": datetime.now(UTC),
        "verdicts": Counter(history.verdict for history in histories),
        "reviewers": Counter(name for history in histories for name in history.labels),
    }
