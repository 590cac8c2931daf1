"""The hash of each video's bytes, and rankings that show copies once."""

import hashlib
import json
import random
import re
import shutil
from collections import Counter

import pytest

from facesift import read_results
from facesift.core.records import Status
from facesift.evaluation.matching import Reason, match_labels
from facesift.jobs.summary import ModelSummary
from facesift.results import parts
from facesift.results.copies import content_of, contents
from facesift.results.done import StoredRow
from tests.support.outputs import CARD, facesift, write_copies, write_labels, write_scores


def test_a_job_hashes_every_file_and_lists_copies_once(clip, brightness, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in ("a.mp4", "b.mp4"):
        shutil.copy(clip, folder / name)
    (folder / "rubbish.mp4").write_bytes(b"rubbish")
    (folder / "empty.mp4").touch()
    words = ["--model", brightness, "--frames", 1, "--workers", 1, "-o", tmp_path / "out"]
    for _ in ("screened now", "already done"):
        printed = facesift("screen", folder, *words)
        assert re.findall(r"/(\w+)\.mp4 .*\((\d) copies\)", printed) == [("a", "2")]
        assert "b.mp4" not in printed
    rows = read_results(tmp_path / "out").to_pylist()
    assert [row["copies"] for row in rows] == [2, 2, 1, 1]
    for row in rows:
        with open(row["uri"], "rb") as file:
            assert row["sha256"] == hashlib.file_digest(file, "sha256").hexdigest()


@pytest.mark.parametrize("seed", range(6))
def test_every_ranking_agrees_with_a_plain_count(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_ROWS_AT_ONCE", 7)
    monkeypatch.setattr(parts, "_VIDEOS_PER_ROW_GROUP", 4)
    rng, videos = random.Random(seed), {}
    scores = [rng.choice([None, 0.25, 0.5, 0.75, rng.random()]) for _ in range(30)]
    for _ in range(6):
        drawn = {f"/{rng.randrange(70)}": rng.randrange(30) for _ in range(15)}
        new = {uri: (scores[n], f"{n:064}" if n % 5 else None) for uri, n in drawn.items()}
        write_copies(tmp_path, new)
        videos |= new
    counts = Counter(sha256 or uri for uri, (_, sha256) in videos.items())
    ranking, summary = {}, ModelSummary(CARD)
    for uri, (score, sha256) in sorted(videos.items(), key=lambda v: (-(v[1][0] or 0), v[0])):
        if score:
            ranking.setdefault(sha256 or uri, (len(ranking) + 1, uri, counts[sha256 or uri], score))
    for top, highest in ((5, 1), (99, 1), (4, 0.5)):
        printed = facesift("results", tmp_path, "--top", top, "--max-score", highest)
        shown = re.findall(r"\n +(\d+) .* (/\d+)(?:  \((\d+) copies\))?", printed)
        expected = [row[:3] for row in ranking.values() if row[3] <= highest][:top]
        assert [(int(rank), uri, int(n or 1)) for rank, uri, n in shown] == expected
    exported = json.loads(facesift("results", tmp_path, "--format", "json"))
    for rows in (exported, read_results(tmp_path).to_pylist()):
        copies = sorted((row["uri"], row["copies"]) for row in rows)
        assert copies == sorted((uri, counts[sha or uri]) for uri, (_, sha) in videos.items())
    for uri, (score, sha256) in videos.items():
        about = "1-1", Status.SCORED, None, "no_sign", score, score, False, 60, True
        summary.add(uri, StoredRow(*about, hash(sha256 or uri)))
    assert [(v.uri, v.copies) for v in summary.top] == [row[1:3] for row in ranking.values()][:10]


def test_large_objects_are_told_by_their_etag_and_files_never_by_their_time(tmp_path):
    write_scores(tmp_path, {"s3://b/1": 0.5, "s3://b/2": 0.5}, version=f"50000000-{'a' * 32}-7")
    write_scores(tmp_path, {"/1": 0.4, "/2": 0.4}, version="50000000-1700000000000000000")
    rows = read_results(tmp_path)
    assert rows["copies"].to_pylist() == [2, 2, 1, 1]
    one_by_one = [content_of(row["uri"], row["version"], None) for row in rows.to_pylist()]
    assert contents(rows).to_pylist() == one_by_one


def test_labels_count_once_for_each_hash(tmp_path):
    videos = {"/a": (0.5, "1"), "/alike": (0.5, "2"), "/copy": (0.51, "1"), "/old": (0.51, None)}
    rows = read_results(write_copies(tmp_path, videos)).sort_by("uri")
    labels = write_labels(tmp_path / "labels.csv", [(uri, "real") for uri in videos])
    left_out = match_labels(labels, rows, set()).left_out
    assert [label.path for label in left_out[Reason.COPY]] == ["/copy"]
