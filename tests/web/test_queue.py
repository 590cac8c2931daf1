"""The review pages' queue and search, against a plain filter and sort of the same rows."""

import unicodedata
from dataclasses import replace

import numpy as np
import pytest

import facesift
from facesift.core.records import Result, Status, Video
from facesift.results.catalog import Catalog
from facesift.results.filters import Measure
from facesift.results.footage import Footage
from facesift.results.labels import LabelLog
from facesift.results.queries import Ranking
from facesift.storage.store import open_store
from facesift.web.review.queue import Show, Wanted, queue_page
from facesift.web.shown import Totals
from facesift.web.similar import Finder
from tests.support.outputs import card_of, commit, write_labels
from tests.support.outputs import facesift as command

FOLDERS = ["in", "Straße", "顔の動画", "cafe\u0301", 'a"b OR c*', "100%_x"]
SEARCHES = [
    *(
        "mp4",
        "0042",
        "/STRASSE/",
        "顔",
        "動画",
        "café",
        "CAFE",
        '"b',
        "or c*",
        "%_",
        "_",
        "4",
        "p4",
    ),
    *("in/ 7.mp4", "nowhere", "zq", "\0", "/v/in/0006.mp4"),
]


def made_up(rng, numbers):
    for number in numbers:
        content = rng.integers(400)
        score, peak = np.random.default_rng(content).random(2)
        result = Result(status=Status.SCORED, score=score, peak_score=peak, partial=content < 30)
        if rng.random() < 0.25:
            result = Result(status=[Status.NO_FACE, Status.UNREADABLE][number % 2])
        uri = f"/v/{FOLDERS[number % len(FOLDERS)]}/{number:04}.mp4"
        yield Video(uri, "1-1"), replace(result, sha256=f"{content:064}")


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """It has followed a second screening of some videos, and a compaction."""
    dest, rng = tmp_path_factory.mktemp("queue") / "out", np.random.default_rng(0)
    commit(dest, card_of("m"), made_up(rng, range(300)))
    commit(dest, card_of("other"), made_up(rng, range(200)))
    catalog = Catalog(open_store(dest))
    commit(dest, card_of("m"), made_up(rng, range(200, 400)))
    catalog.follower.refresh()
    command("compact", dest)
    catalog.follower.refresh()
    rows = [row for row in facesift.read_results(dest).to_pylist() if row["model"] == "m"]
    reals = write_labels(dest.parent / "l.csv", [(row["uri"], 0) for row in rows[::6]], "uri,label")
    command("calibrate", dest, "--labels", reals, "--fpr", 0.5, "--by", "score", "--model", "m")
    catalog.thresholds.refresh()
    return catalog, catalog.runs()[0], rows


def every_page(catalog, run, **wanted):
    finder = Finder(catalog, Footage(catalog.store), LabelLog(catalog.store), *[None] * 4)
    rows = []
    while True:
        page = queue_page(finder, run, Wanted(**wanted))
        rows += page.rows
        if not page.after:
            return rows
        wanted |= {"highest": page.after["value"] or -1, "first_uri": page.after["uri"]}


def plain(text):
    return unicodedata.normalize("NFC", text).casefold().replace("é", "e")


@pytest.mark.parametrize("show", [Show.ALL, Show.UNSCORED, Show.DAMAGED, Status.UNREADABLE])
def test_a_search_reaches_every_row_in_order_of_rank(show, followed):
    catalog, run, rows = followed
    fits = {
        Show.ALL: lambda _: True,
        Show.UNSCORED: lambda row: row["score"] is None,
        Show.DAMAGED: lambda row: row["partial"],
        Status.UNREADABLE: lambda row: row["status"] == "unreadable",
    }[show]
    for search in SEARCHES:
        found = every_page(catalog, run, show=show, search=search)
        words = plain(search).strip('"').split()
        expected = [r for r in rows if fits(r) and all(word in plain(r["uri"]) for word in words)]
        assert sorted(r["uri"] for r in found) == sorted(r["uri"] for r in expected), search
        peaks = [row["peak_score"] or -1 for row in found]
        assert peaks == sorted(peaks, reverse=True)


@pytest.mark.parametrize("by", Measure)
def test_the_ranking_has_copies_once_and_the_unscored_last(by, followed):
    catalog, run, rows = followed
    found = every_page(catalog, run, by=by)
    values = sorted(
        {row[{"score": "score", "peak": "peak_score"}[by]] for row in rows} - {None}, reverse=True
    )
    unscored = [None] * sum(row["score"] is None for row in rows)
    assert [row["value"] for row in found] == values + unscored
    hashes = [row["sha256"] for row in rows]
    assert [row["copies"] for row in found] == [hashes.count(row["sha256"]) for row in found]
    lower = every_page(catalog, run, by=by, highest=0.5)
    assert [row["value"] for row in lower] == [v for v in values if v <= 0.5] + unscored


def test_the_totals_and_the_flagged_are_of_the_current_rows(followed):
    catalog, run, rows = followed
    totals = Totals.of(Ranking().of(run).rows(catalog))
    calibration = catalog.thresholds.in_force()[run.key]
    peaks = [row["peak_score"] for row in rows if row["score"] is not None]
    assert (run.videos, totals.scored) == (400, len(peaks))
    assert totals.histograms[Measure.PEAK] == np.histogram(peaks, 40, (0, 1))[0].tolist()
    above = [row["score"] for row in rows if (row["score"] or 0) > calibration.threshold]
    assert totals.flagged == len(above) > 50
    flagged = every_page(catalog, run, show=Show.FLAGGED, by=Measure.SCORE)
    assert [row["score"] for row in flagged] == sorted(set(above), reverse=True)
