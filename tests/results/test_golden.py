"""What every reader makes of one fixed output. WRITE_GOLDEN=1 records it after a meant change."""

import base64
import gzip
import json
import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from facesift import read_results
from facesift.results import schema
from facesift.results.cards import save_card
from facesift.results.catalog import Catalog
from facesift.results.labels import Entry, LabelLog
from facesift.results.parts import write_part
from facesift.results.rewriting import Rewriter
from facesift.results.writer import prepare_output
from facesift.storage.store import open_store
from tests.support.outputs import card_of, facesift, write_labels
from tests.support.reviewers import Reviewer
from tests.support.server import Served

GOLDEN = Path(__file__).with_name("golden")
START = datetime(2026, 1, 1, tzinfo=UTC)
FOLDERS = ["in", "Straße", "=sum"]


def made_up(rng, model, number):
    content = int(rng.integers(14))
    score, lift = np.random.default_rng([content, len(model)]).random(2).round(3)
    row = {
        "result_id": rng.bytes(16).hex(),
        "uri": f"/v/{FOLDERS[number % 3]}/{number:02}.mp4",
        "version": f"{100 + content}-1",
        "sha256": f"{content:064}",
        "model": model,
        "model_hash": card_of(model).sha256,
        "settings_id": "0123456789abcdef",
        "settings": '{"frames": 32}',
        "partial": content == 3,
        **dict.fromkeys(("frames_sampled", "frames_scored", "faces_scored", "tracks"), 0),
    }
    if content < 2:
        return row | {"status": "no_face", "detail": "no face"}
    return row | {
        "status": "scored",
        "score": score,
        "peak_score": round(score + (1 - score) * lift / 2, 3),
        "peak_track": 0,
        "peak_start_s": 1,
        "peak_end_s": 3,
        "duration_s": 4,
        "covered_s": 4,
        "face_px": 90,
        "longest_gap_s": 1,
        "faces_found": 8,
        "faces_unclear": 8 * (content > 10),
    }


@pytest.fixture(scope="module")
def dest(tmp_path_factory):
    """Two models, copies, unscored videos, superseded rows, a list's column and a threshold."""
    folder, rng = tmp_path_factory.mktemp("golden"), np.random.default_rng(0)
    prepare_output(store := open_store(folder / "out"))
    for day, (model, numbers) in enumerate(
        [("m", range(12)), ("new", range(9)), ("m", range(8, 18))]
    ):
        stamp = {"committed_at": START + timedelta(days=day)}
        rows = pa.Table.from_pylist(
            [made_up(rng, model, n) | stamp for n in numbers], schema.VIDEOS
        )
        write_part(store, schema.VIDEOS_FOLDER, stamp["committed_at"], rows)
        save_card(store, card_of(model))
    listed = pa.Table.from_pylist(
        [{"uri": "/v/in/03.mp4", "committed_at": START, "list_case": "7"}]
    )
    write_part(store, schema.LIST_COLUMNS_FOLDER, START, listed)
    labels = write_labels(folder / "l.csv", [(f"{n:02}.mp4", "real") for n in range(18)])
    facesift(
        "calibrate",
        folder / "out",
        "--labels",
        labels,
        "--fpr",
        0.6,
        "--by",
        "score",
        "--model",
        "m",
    )
    return folder / "out"


def check(name, answers, dest):
    """`answers` are texts or lists, by question. Each item of a list gets a line."""
    text = ""
    for question, answer in answers.items():
        lines = answer.splitlines() if isinstance(answer, str) else map(json.dumps, answer)
        text += "\n".join([f"## {question}", *map(str.rstrip, lines), ""])
    text = re.sub(r"Set: .*", "Set: ...", text.replace(str(dest), "DEST"))
    if os.environ.get("WRITE_GOLDEN"):
        (GOLDEN / name).write_text(text)
    assert text == (GOLDEN / name).read_text()


def briefly(rows, *names):
    """The first in full."""
    return [*rows[:1], *([row[name] for name in names] for row in rows)]


def test_the_commands(dest):
    questions = [
        "results",
        "results --by peak --top 4",
        "results --model m --min-score 0.2 --max-score 0.7",
        "results --flagged --model m",
        "results --status no_face",
        "results --format csv --model m",
        "results --format json --top 1",
        "compare m new",
    ]
    answers = {q: facesift(q.split()[0], dest, *q.split()[1:]) for q in questions}
    rows = read_results(dest).select(["uri", "model", "flagged", "copies", "case"]).to_pylist()
    check("commands.txt", answers | {"read_results": [[*row.values()] for row in rows]}, dest)


def test_the_report(dest, tmp_path):
    facesift("report", dest, "--output", tmp_path / "r.html", "--top", 0, "--random", 4)
    page = (tmp_path / "r.html").read_text()
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    packed = base64.b64decode(re.search(r'id="packed">(.*?)</script>', page)[1])
    columns = json.loads(gzip.decompress(packed))
    check(
        "report.txt",
        {name: each.items() for name, each in (columns | {"data": data}).items()},
        dest,
    )


def test_the_api_and_the_pages(dest, brightness):
    own = f"model_hash={card_of('m').sha256}&settings_id=0123456789abcdef"
    queries = [own, f"{own}&limit=3&offset=2", f"{own}&flagged=true", f"{own}&min_score=0.5"]
    queries += [f"{own}&status=no_face", "uri=/v/in/03.mp4", f"sha256={5:064}"]
    lists = [
        {},
        {"by": "score"},
        {"show": "all", "highest": 0.5},
        {"show": "all", "search": "SS 1"},
    ]
    lists += [{"show": show} for show in ("flagged", "fake", "damaged", "unscored", "no_face")]
    # Not through the server, which takes no label for a file that it cannot show.
    (row,) = Catalog(store := open_store(dest)).rows("uri = '/v/in/03.mp4' AND model = 'm'")
    about = {name: row[name] for name in ("uri", "version", "sha256")}
    said = {"reviewer": "Ana", "committed_at": START, "action": "label", "label": "fake"}
    LabelLog(store).save(Entry(entry_id="1", drawn="rank", **about, **said), Rewriter(store))
    with Served(dest.parent, brightness) as server:
        answers = {}
        for query in queries:
            page = server.http.get(f"/v1/results?{query}").raise_for_status().json()
            found = [row | {"review_url": None} for row in page["results"]]
            rows = briefly(found, "uri", "model", "flagged")[query != own :]
            answers[query.replace(own, "RUN")] = [*rows, page["next_offset"]]
        reviewer = Reviewer(server, "Ana")
        for query in lists:
            rows = briefly(reviewer.queue(**query), "uri", "copies", "flagged")[bool(query) :]
            answers[f"queue {query}"] = rows
        overview = reviewer.http.get("/overview").text
        answers["overview"] = re.findall(r"<dd>(\d+)</dd>", overview)
        answers["histogram"] = re.findall(r'"histogram": \[.*?\]', overview)
    check("server.txt", answers, dest)
