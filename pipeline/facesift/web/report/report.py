"""The review report: one page for one model and settings."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from facesift.core.errors import FacesiftError
from facesift.core.records import Indices
from facesift.evaluation.matching import find_videos
from facesift.evaluation.sampling import random_order, scored_by_age
from facesift.executors.machine import choose_workers
from facesift.inference.bundle import shipped_bundles
from facesift.inference.choice import choose_models
from facesift.inference.scorer import Model
from facesift.results.cards import read_card, weights_named
from facesift.results.catalog import Catalog
from facesift.results.filters import Measure
from facesift.results.queries import Ranking, faces_of, open_results, read_runs, rows_of_each_result
from facesift.results.runs import Run, is_bundle, select_runs
from facesift.results.schema import UPLOADS_FOLDER
from facesift.storage.files import check_page_name, replacing
from facesift.storage.store import Store
from facesift.storage.uris import is_s3
from facesift.web.pictures.details import Detail, detail_of, scored_faces
from facesift.web.pictures.viewer import Viewers
from facesift.web.rendering import Template
from facesift.web.report.listing import MOST_LISTED, ListedVideos
from facesift.web.shown import Totals, real_quantiles, threshold_line

_MOST_READERS, _VIDEOS_WORTH_A_READER = 8, 8
_PAGE = Template(Path(__file__).with_name("page"), "report.html", may_load="img-src data:")


@dataclass(frozen=True, kw_only=True)
class Options:
    videos: list[str]  # if any are named, the page holds no others
    top: int
    random: int
    seed: int
    by: Measure
    model: str | None
    settings: str | None
    triton: str | None
    timeout_s: float
    requester_pays: bool


@dataclass(frozen=True)
class Written:
    title: str
    pictured: int
    notes: list[str]


def write_report(
    dest: str, output: Path, options: Options, on_progress: Callable[[int, int], None]
) -> Written:
    check_page_name(output, "--output")
    store = open_results(dest)
    catalog = Catalog(store)
    runs = read_runs(catalog)
    given = options.model if options.triton else weights_named(options.model, store)
    run, model = _run_and_weights(runs, given, options.settings, options.triton)
    others, named = [other for other in runs if other is not run], []
    if options.videos:
        run = _only_named(run, options.videos)
        options, others = replace(options, top=len(run.rows)), []
        named = [("uri IN ?", run.rows["uri"].to_pylist())]
    calibration, totals = catalog.thresholds.in_force().get(run.key), Totals.of(run.rows)
    scored = Ranking(conditions=[("score IS NOT NULL",), *named], copies_once=not named).of(run)
    orders = {by: replace(scored, by=by).rows(catalog)["uri"].to_pylist() for by in Measure}
    drawn = random_order(scored_by_age(catalog, run), options.seed) if options.random else []
    listing = ListedVideos(run, orders, drawn, options.random)

    details = _details(store, run, listing.leading(options.top))
    requests = [replace(detail.request, model=model) for detail in details.values()]
    shown: dict[int, dict[str, Any]] = {}
    count = min(_MOST_READERS, choose_workers(None), 1 + len(requests) // _VIDEOS_WORTH_A_READER)
    viewers = Viewers(count, options.timeout_s, requester_pays=options.requester_pays)
    with ThreadPoolExecutor(count) as threads, closing(viewers):
        places = listing.on_page(np.array([*details]))
        taken = threads.map(viewers.pictures, requests)
        for place, detail, pictures in zip(places, details.values(), taken, strict=True):
            shown[place] = detail.with_pictures(pictures)
            on_progress(len(shown), len(details))

    notes = _notes(others, totals, shown, has_weights=model is not None)
    card = read_card(store, run.model_hash) or (model.card if model else None)
    page, _ = _PAGE.render(
        run=run,
        dest=store.location(),
        card=card,
        written=datetime.now(UTC),
        screened=pc.max(run.rows["committed_at"]).as_py(),
        **vars(totals),
        calibration=calibration,
        notes=notes,
        without_script=run.rows.take(listing.orders[options.by][: options.top]).to_pylist(),
        packed=listing.packed(),
        data={
            "dest": store.location(),
            "by": options.by,
            "histograms": totals.histograms,
            "threshold": threshold_line(card, calibration),
            "sample": listing.on_page(listing.sample),
            "sampleName": listing.sample_name,
            "details": shown,
            "realQuantiles": real_quantiles(card),
        },
    )
    with replacing(output) as file:
        file.write(page)
    return Written(run.title, sum(bool(each["faces"]) for each in shown.values()), notes)


def _only_named(run: Run, names: list[str]) -> Run:
    found = find_videos(names, run.rows["uri"].to_pylist())
    for name, places in zip(names, found, strict=True):
        if not places:
            raise FacesiftError(
                f"No video of {run.title} is named {name!r}; give its path as `facesift results` "
                "lists it, or the end of that."
            )
        if len(places) > 1:
            raise FacesiftError(
                f"{len(places):,} videos are named {name!r}; give more of the path."
            )
    return replace(run, rows=run.rows.take(sorted({place for (place,) in found})))


def _details(store: Store, run: Run, places: Indices) -> dict[int, Detail]:
    rows = run.rows.take(places)
    faces = faces_of(store, rows).sort_by([("result_id", "ascending"), ("time_s", "ascending")])
    own = {result_id: faces[where] for result_id, where in rows_of_each_result(faces)}
    spool = None if is_s3(store.location()) else Path(store.location(UPLOADS_FOLDER))
    return {
        place: detail_of(row, scored_faces(own[row["result_id"]]), spool)
        for place, row in zip(places.tolist(), rows.to_pylist(), strict=True)
        if row["result_id"] in own
    }


def _notes(
    others: list[Run], totals: Totals, shown: dict[int, dict[str, Any]], *, has_weights: bool
) -> list[str]:
    notes = []
    if titles := [f"{other.title} ({other.videos:,} videos)" for other in others]:
        notes.append(f"Not on this page; choose with --model or --settings: {'; '.join(titles)}.")
    if shown and not has_weights:
        notes.append(
            "No heat maps: give the bundle that scored these rows as --model, or --triton."
        )
    if problems := sum(each["problem"] is not None for each in shown.values()):
        notes.append(f"Videos that have changed, gone or could not be read again: {problems:,}.")
    if max(totals.scored, totals.unscored.total()) > MOST_LISTED:
        notes.append(
            f"Each list stops after {MOST_LISTED:,} videos. The counts and the histogram cover "
            "all, and `facesift results` lists all."
        )
    return notes


def _run_and_weights(
    runs: list[Run], given: str | None, settings: str | None, triton: str | None
) -> tuple[Run, Model | None]:
    """Only the weights that scored a run may draw its heat maps. `given` followed --model."""
    if triton is not None and given and ":" in given:  # NAME:VERSION, which only Triton knows
        model = _load(given, triton)
        return select_runs(runs, model.card.sha256, settings)[0], model
    run = select_runs(runs, given, settings)[0]
    if given and is_bundle(given):
        name = given
    elif triton is not None:
        name = run.model
    else:
        shipped = {bundle.card.sha256: bundle.card.name for bundle in shipped_bundles()}
        if run.model_hash not in shipped:
            return run, None
        name = shipped[run.model_hash]
    model = _load(name, triton)
    if model.card.sha256 != run.model_hash:
        remedy = "that bundle" if triton is None else "their NAME:VERSION"
        raise FacesiftError(
            f"The weights of {name!r} are now {model.card.sha256[:12]}, but {run.model_hash[:12]} "
            f"scored these rows; give {remedy} as --model, or only their hash for no heat maps."
        )
    return run, model


def _load(name: str, triton: str | None) -> Model:
    return choose_models([name], triton=triton, allow_other_crop=True)[0]
