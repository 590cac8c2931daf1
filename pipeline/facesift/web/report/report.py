"""The review report: one page for one model and settings."""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from facesift.core.errors import FacesiftError
from facesift.core.records import Indices, Status
from facesift.evaluation.matching import find_videos
from facesift.inference.scorer import open_scorers
from facesift.results.calibrations import flags, read_calibrations
from facesift.results.cards import read_card, weights_named
from facesift.results.measures import Measure
from facesift.results.reader import faces_of, open_results, rows_of_each_result
from facesift.results.runs import Run, read_runs
from facesift.results.schema import UPLOADS_FOLDER
from facesift.storage.files import replacing
from facesift.storage.store import Store
from facesift.storage.uris import is_s3
from facesift.web.rendering import Template
from facesift.web.report.details import Detail, detail_of
from facesift.web.report.listing import MOST_LISTED, Listing
from facesift.web.report.pictures import take_pictures
from facesift.web.report.rereading import Rereader
from facesift.web.report.weights import run_and_weights
from facesift.web.shown import real_quantiles

_PAGE = Template(
    Path(__file__).with_name("page"),
    "report.html",
    assets=("report.css", "csv.js", "marks.js", "paging.js", "main.js"),
    may_load="img-src data:",
)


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
    _check_output(output)
    store = open_results(dest)
    runs = read_runs(store)
    given = options.model if options.triton else weights_named(options.model, store)
    run, model = run_and_weights(runs, given, options.settings, options.triton)
    others = [other for other in runs if other is not run]
    if options.videos:
        run = _only_named(run, options.videos)
        options, others = replace(options, top=len(run.rows)), []
    calibration = read_calibrations(store).get(run.key)
    flagged = flags(run, calibration)
    listing = Listing(run, flagged, options.random, options.seed, each_copy=bool(options.videos))

    details = _details(store, run, listing.leading(options.top))
    requests = [detail.request for detail in details.values()]
    scorers = open_scorers(model) if model and requests else {}
    shown: dict[int, dict[str, Any]] = {}
    make_reader = partial(Rereader, requester_pays=options.requester_pays)
    with closing(take_pictures(requests, scorers, options.timeout_s, make_reader)) as taken:
        places = listing.on_page(np.array([*details]))
        for place, detail, pictures in zip(places, details.values(), taken, strict=True):
            shown[place] = detail.with_pictures(pictures)
            on_progress(len(shown), len(details))

    notes = _notes(run, others, listing, shown, has_weights=model is not None)
    by = options.by if options.by in listing.orders else Measure.SCORE
    statuses = Counter(run.rows["status"].to_pylist())
    card = read_card(store, run.model_hash) or (model.card if model else None)
    page, _ = _PAGE.render(
        run=run,
        dest=store.location(),
        card=card,
        written=datetime.now(UTC),
        screened=pc.max(run.rows["committed_at"]).as_py(),
        scored=statuses.pop(Status.SCORED, 0),
        unscored=statuses,
        partial=pc.sum(run.rows["partial"].take(listing.scored)).as_py(),
        calibration=calibration,
        flagged=pc.sum(flagged).as_py() or 0,
        notes=notes,
        without_script=run.rows.take(listing.orders[by][: options.top]).to_pylist(),
        packed=listing.packed(),
        data={
            "dest": store.location(),
            "by": by,
            "histograms": listing.histograms(),
            "threshold": calibration and {"by": calibration.measure, "at": calibration.threshold},
            "sample": listing.on_page(listing.sample),
            "sampleName": listing.sample_name,
            "details": shown,
            "realQuantiles": real_quantiles(card),
        },
    )
    with replacing(output) as file:
        file.write(page)
    return Written(run.title, sum(bool(each["faces"]) for each in shown.values()), notes)


def _check_output(output: Path) -> None:
    if output.suffix.lower() not in (".html", ".htm") or os.path.isdir(output):
        raise FacesiftError(f"--output must name a file that ends in .html, not {output}.")
    if not os.path.isdir(output.parent) or not os.access(output.parent, os.W_OK):
        raise FacesiftError(
            f"Cannot write to {output.parent}; choose an --output in a folder on this machine."
        )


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
        place: detail_of(row, own[row["result_id"]], spool)
        for place, row in zip(places.tolist(), rows.to_pylist(), strict=True)
        if row["result_id"] in own
    }


def _notes(
    run: Run,
    others: list[Run],
    listing: Listing,
    shown: dict[int, dict[str, Any]],
    *,
    has_weights: bool,
) -> list[str]:
    notes = []
    if titles := [f"{other.title} ({len(other.rows):,} videos)" for other in others]:
        notes.append(f"Not on this page; choose with --model or --settings: {'; '.join(titles)}.")
    if run.without_peak:
        notes.append(
            f"Videos screened before facesift measured peaks: {run.without_peak:,}. "
            "Their mean ranks them."
        )
    if shown and not has_weights:
        notes.append(
            "No heat maps: give the bundle that scored these rows as --model, or --triton."
        )
    if problems := sum(each["problem"] is not None for each in shown.values()):
        notes.append(f"Videos that have changed, gone or could not be read again: {problems:,}.")
    if max(len(listing.scored), len(listing.unscored)) > MOST_LISTED:
        notes.append(
            f"Each list stops after {MOST_LISTED:,} videos. The counts and the histogram cover "
            "all, and `facesift results` lists all."
        )
    return notes
