"""The review pages' queue and search, against a plain filter and sort of the same rows."""

import unicodedata
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import facesift
from facesift.core.records import Result, Status, Video
from facesift.results.measures import Measure
from facesift.storage.store import open_store
from facesift.web.index import ResultIndex
from facesift.web.review.labels import LabelLog
from facesift.web.review.queue import Queue, Show, Wanted
from facesift.web.review.rankings import Totals, count_flagged, rankings_in
from tests.support.outputs import card_of, commit, write_labels
from tests.support.outputs import facesift as command

FOLDERS = ["in", "Straße", "顔の動画", "cafe\u0301", 'a"b OR c*', "100%_x"]
SEARCHES = [
    *("mp4", "0042", "/STRASSE/", "顔", "動画", "café", '"b', "or c*", "%_", "_", "4", "p4"),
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
def indexed(tmp_path_factory):
    """It has followed a second screening of some videos, and a compaction."""
    dest, rng = tmp_path_factory.mktemp("queue") / "out", np.random.default_rng(0)
    commit(dest, card_of("m"), made_up(rng, range(300)))
    commit(dest, card_of("other"), made_up(rng, range(200)))
    with closing(ResultIndex(open_store(dest))) as index:
        index.extend_search()
        commit(dest, card_of("m"), made_up(rng, range(200, 400)))
        index.refresh()
        command("compact", dest)
        index.refresh()
        rows = [row for row in facesift.read_results(dest).to_pylist() if row["model"] == "m"]
        reals = write_labels(
            dest.parent / "l.csv", [(row["uri"], 0) for row in rows[::6]], "uri,label"
        )
        command("calibrate", dest, "--labels", reals, "--fpr", 0.5, "--model", "m")
        index.thresholds.refresh()
        yield index, Queue(index, LabelLog(index.store)), rankings_in(index)[0], rows


def every_page(queue, ranking, **wanted):
    rows, start = [], 0
    while start is not None:
        page = queue.page(ranking, Wanted(start=start, **wanted))
        rows, start = rows + page.rows, page.next_start
    return rows


def plain(text):
    return unicodedata.normalize("NFC", text).casefold()


@pytest.mark.parametrize("show", [Show.ALL, Show.UNSCORED, Show.DAMAGED, Status.UNREADABLE])
def test_a_search_reaches_every_row_in_order_of_rank(show, indexed):
    _, queue, ranking, rows = indexed
    fits = {
        Show.ALL: lambda _: True,
        Show.UNSCORED: lambda row: row["score"] is None,
        Show.DAMAGED: lambda row: row["partial"],
        Status.UNREADABLE: lambda row: row["status"] == "unreadable",
    }[show]
    for search in SEARCHES:
        found = every_page(queue, ranking, show=show, search=search)
        words = plain(search).split()
        expected = [r for r in rows if fits(r) and all(word in plain(r["uri"]) for word in words)]
        assert sorted(r["uri"] for r in found) == sorted(r["uri"] for r in expected), search
        peaks = [row["peak_score"] or -1 for row in found]
        assert peaks == sorted(peaks, reverse=True)


@pytest.mark.parametrize("by", Measure)
def test_the_ranking_has_copies_once_and_the_unscored_last(by, indexed):
    _, queue, ranking, rows = indexed
    found = every_page(queue, ranking, by=by)
    values = sorted({row[by.column] for row in rows} - {None}, reverse=True)
    unscored = [None] * sum(row["score"] is None for row in rows)
    assert [row[by.column] for row in found] == values + unscored
    hashes = [row["sha256"] for row in rows]
    assert [row["copies"] for row in found] == [hashes.count(row["sha256"]) for row in found]
    lower = every_page(queue, ranking, by=by, highest=0.5)
    assert [row[by.column] for row in lower] == [v for v in values if v <= 0.5] + unscored


def test_the_totals_and_the_flagged_are_of_the_current_rows(indexed):
    index, queue, ranking, rows = indexed
    totals, calibration = Totals.of(index, ranking), ranking.calibration(index)
    peaks = [row["peak_score"] for row in rows if row["score"] is not None]
    assert (ranking.videos, totals.scored) == (400, len(peaks))
    assert totals.histogram == np.histogram(peaks, 40, (0, 1))[0].tolist()
    above = [row["score"] for row in rows if (row["score"] or 0) > calibration.threshold]
    assert count_flagged(index, ranking, calibration) == len(above) > 50
    flagged = every_page(queue, ranking, show=Show.FLAGGED)
    assert [row["score"] for row in flagged] == sorted(set(above), reverse=True)
