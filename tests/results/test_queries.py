"""`facesift results` against the manual's SQL, and outputs of format version 1."""

import csv
import io
import json
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

from facesift import FacesiftError, read_faces, read_results
from facesift.core.records import Result, Status, Video
from facesift.evaluation.labels import read_labels
from facesift.results import schema
from facesift.results.catalog import Catalog
from facesift.results.compaction import compact
from facesift.sources.list_files import read_list
from facesift.storage.store import open_store
from tests.support.outputs import CARD, card_of, commit, facesift, write_labels, write_scores

MANUAL = (Path(__file__).parents[2] / "docs/reference/results.md").read_text()
VIEWS, QUERIES = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
# What facesift 0.1.0 wrote for four of the examples, with --frames 4.
FORMAT_1 = Path(__file__).with_name("format-1")


def rows(dest, *words):
    return json.loads(facesift("results", dest, "--format", "json", *words))


def uris(dest, *words):
    return [row["uri"] for row in rows(dest, *words)]


def add_new_rows(dest):
    scores = {f"/new/{n}.mp4": (n / 50, (n * 7 % 50) / 50) for n in range(50)}
    write_scores(dest, scores | {"/new/none.mp4": None}, model="starter")
    write_scores(dest, {"/new/other.mp4": 0.99}, model="other")


@pytest.fixture
def dest(tmp_path):
    add_new_rows(tmp_path)
    return tmp_path


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "old")


@pytest.mark.parametrize("versions", ["1", "2", "1 and 2"])
def test_the_manuals_queries_give_what_the_commands_do(versions, tmp_path):
    dest = tmp_path / "results"
    if "1" in versions:
        shutil.copytree(FORMAT_1, dest)
    if "2" in versions:
        add_new_rows(dest)
    names = ["real.mp4", "other.mp4", *(f"{n}.mp4" for n in range(5))]
    labels = write_labels(tmp_path / "labels.csv", [(name, "real") for name in names])
    facesift("calibrate", dest, "--labels", labels, "--fpr", 0.96)
    if "2" in versions:
        facesift("calibrate", dest, "--labels", labels, "--fpr", 0.5, "--by", "peak")
    database = duckdb.connect()
    database.execute(VIEWS.replace("'results/", f"'{dest}/"))
    pairs = re.findall(r"-- facesift results results (.*?)\n(.*?);", QUERIES, re.DOTALL)
    assert len(pairs) == 4
    for options, query in pairs:
        theirs = database.sql(query.replace("'results/", f"'{dest}/")).select("uri").fetchall()
        assert theirs
        assert [uri for (uri,) in theirs] == uris(dest, *options.split())


def test_filters_combine_and_the_table_keeps_each_videos_rank(dest):
    words = [
        "--by",
        "score",
        "--model",
        "Starter",
        "--min-score",
        0.5,
        "--max-score",
        0.56,
        "--top",
        3,
    ]
    assert uris(dest, *words) == ["/new/28.mp4", "/new/27.mp4", "/new/26.mp4"]
    assert re.search(r"\n +22 .* 0\.920  0\.560  /new/28\.mp4\n", facesift("results", dest, *words))
    assert uris(dest, "--top", 1, "--by", "peak") == ["/new/other.mp4", "/new/7.mp4"]
    assert "passes the filters" in facesift("results", dest, "--status", "timeout")
    header = facesift("results", dest, "--status", "timeout", "--format", "csv")
    assert header.strip().split(",") == schema.EXPORTED.names


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--model typo", "choose from: starter"),
        ("--settings zz", "the settings 'zz'"),
        ("--min-score 80", "from 0 to 1"),
        ("--min-score 0.8 --max-score 0", "swap them"),
    ],
)
def test_a_filter_that_must_be_a_mistake_is_refused(words, message, dest):
    with pytest.raises(FacesiftError, match=message):
        uris(dest, *words.split())


@pytest.mark.parametrize("most_parts", [1, 1000])
def test_the_top_is_of_current_rows_wherever_they_lie(most_parts, tmp_path, monkeypatch):
    monkeypatch.setattr("facesift.results.following._MOST_SMALL_PARTS", most_parts)
    rng = random.Random(0)
    for _ in range(12):
        names = rng.sample(range(30), 10)
        write_scores(tmp_path, {f"/{n}.mp4": rng.choice([None, 0.1, 0.5, 0.9]) for n in names})
    for part in sorted((tmp_path / "videos").glob("*.parquet"))[::2]:
        shutil.copy(part, part.with_name(f"0{part.name}"))  # as a killed compaction leaves them
    whole = read_results(tmp_path).to_pylist()
    for top in (3, 99):
        found = [row["result_id"] for row in rows(tmp_path, "--top", top)]
        assert found == [row["result_id"] for row in whole[:top]]
    printed = facesift("results", tmp_path, "--max-score", 0.5, "--top", 3)
    ranks = [str(n) for n, row in enumerate(whole, 1) if row["score"] == 0.5]
    assert re.findall(r"\n +(\d+)  \w+ +0\.500", printed) == ranks[:3]
    assert f"not listed here: {sum(row['score'] is None for row in whole)}." in printed


def test_a_video_that_is_rescored_and_compacted_during_the_query_is_listed(dest, monkeypatch):
    first_reading, events = Catalog.__init__, ["once"]

    def overtaken(self, *given):
        first_reading(self, *given)
        if events and events.pop():
            write_scores(dest, {"/new/other.mp4": 0.3, "/new/later.mp4": 0.4}, model="other")
            compact(open_store(dest))

    monkeypatch.setattr(Catalog, "__init__", overtaken)
    assert [row["score"] for row in rows(dest, "--model", "other")] == [0.4, 0.3]


def test_the_top_of_many_rows_is_found_without_holding_them(tmp_path):
    for part in range(40):
        results = [
            Result(status=Status.SCORED, score=n / 500, provenance=json.dumps({n: "x" * 4000}))
            for n in range(500)
        ]
        commit(tmp_path, CARD, [(Video(f"/{part}/{n}", "1-1"), r) for n, r in enumerate(results)])
    script = f"""
import pyarrow
from facesift.cli import app
app(["results", "{tmp_path}", "--top", "1"], standalone_mode=False)
print(pyarrow.default_memory_pool().max_memory())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert int(printed.split()[-1]) < 40 * 500 * 4000 / 2


def test_an_output_with_no_rows_yet(tmp_path):
    write_scores(tmp_path, {})
    assert (rows(tmp_path), facesift("results", tmp_path)) == ([], "No video has a result yet.\n")
    with pytest.raises(FacesiftError, match="No video has a result yet"):
        facesift("report", tmp_path, "--output", tmp_path / "a.html")


def test_a_name_that_starts_like_a_formula_stays_text(tmp_path):
    write_scores(tmp_path, {"=1+1.mp4": 0.5})
    (row,) = csv.DictReader(facesift("results", tmp_path, "--format", "csv").splitlines())
    assert row["uri"] == "'=1+1.mp4"


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("/a\x1b[2J\x9b\r\u202e.mp4", r"/a\u{1b}[2J\u{9b}\u{d}\u{202e}.mp4"),
        ("/a;=1+1;.mp4", "/a;'=1+1;.mp4"),
        ('/a;"@b\t +c\n-d.mp4', "/a;'\"@b\t' +c\n'-d.mp4"),
        ("/a;'=b.mp4", "/a;''=b.mp4"),
        ("/Smith, J; می\u200cرود \\u{41}.mp4", "/Smith, J; می\u200cرود \\u{41}.mp4"),
    ],
)
def test_a_name_stays_text_in_csv_and_reads_back_as_a_list_or_a_label(name, written, tmp_path):
    printed = facesift("results", write_scores(tmp_path, {name: 0.5}), "--format", "csv")
    (row,) = csv.DictReader(io.StringIO(printed, newline=""))
    assert row["uri"] == written
    header, _, line = printed.partition("\n")
    (tmp_path / "l.csv").write_text(f"label,{header}\nreal,{line}")
    assert read_labels(tmp_path / "l.csv")[0].path == name
    assert read_list(tmp_path / "l.csv").videos == [name]


def test_format_1_opens_whole(old):
    for folder, read in (("videos", read_results), ("faces", read_faces)):
        stored = pq.read_table(old / folder)
        assert stored.schema.metadata[schema.FORMAT_KEY] == b"1"
        order = [(name, "ascending") for name in ("uri", "score")]
        assert read(old).select(stored.column_names).sort_by(order).equals(stored.sort_by(order))
    assert [row["peak_score"] for row in rows(old)] == [None] * 4
    assert re.search(r"1 .* - +0\.968  /tmp/archive/forged", facesift("results", old))


def test_format_1_compares_with_new_rows_by_the_mean(old):
    scored = [row for row in rows(old) if row["score"]]
    again = [
        (Video(row["uri"], row["version"]), Result(status=Status.SCORED, score=1 - row["score"]))
        for row in scored
    ]
    commit(old, card_of("next"), again)
    assert "Rank correlation: -1.000" in facesift("compare", old, "starter", "next")
    assert "correlation: -1.000" in facesift("compare", old, "starter", "next", "--by", "peak")


def test_the_views_of_the_manual_for_format_1_still_read_a_mixed_output(old):
    add_new_rows(old)
    query = f"SELECT count(uri), count(score) FROM read_parquet('{old}/videos/*.parquet')"
    assert duckdb.connect().execute(query).fetchall() == [(56, 53)]


def test_poor_faces_below_the_threshold_are_not_cleared(tmp_path):
    reals = {f"/{number}.mp4": 0.3 + number / 1000 for number in range(40)}
    write_scores(tmp_path, reals)
    labels = write_labels(tmp_path / "labels.csv", [(uri, "real") for uri in reals])
    facesift("calibrate", tmp_path, "--labels", labels, "--fpr", 0.1)
    cases = {
        "/poor": (0.1, "small", None),
        "/few": (0.1, None, False),
        "/high": (0.9, "small", True),
    }
    results = [
        (
            Video(uri, "1-1"),
            Result(status=Status.SCORED, score=score, doubt=doubt),
        )
        for uri, (score, doubt, _) in cases.items()
    ]
    commit(tmp_path, card_of("m"), results)
    flagged = {row["uri"]: row["flagged"] for row in read_results(tmp_path).to_pylist()}
    assert [flagged[uri] for uri in cases] == [expected for *_, expected in cases.values()]
