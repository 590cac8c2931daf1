"""What the review pages ask of a real `facesift serve`."""

import base64
import getpass
import html
import io
import re
import shutil
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import av
import cv2
import httpx
import numpy as np
import pyarrow.parquet as pq
import pytest

from facesift import FacesiftError
from facesift.core.records import Cause, Result, Status, Video
from facesift.evaluation.labels import read_labels
from facesift.results.calibrations import read_calibrations
from facesift.results.catalog import Catalog
from facesift.results.runs import select_runs
from facesift.storage.store import open_store
from facesift.web.pictures.cache import Cache, Made
from tests.support.clips import write_clip
from tests.support.commands import run, wait_for
from tests.support.outputs import card_of, commit, facesift, screen_into
from tests.support.planted import plant, write_planted_bundle
from tests.support.portraits import scene
from tests.support.reviewers import Reviewer, ranking_of_files
from tests.support.server import TOKEN, Served

PAIR = scene(320, 160, ("astronaut", 0, 0, 160), ("hopper", 160, 0, 160))


def write_pair(path):
    """The one on the right is forged from 12 s to 14 s."""
    return write_clip(path, [PAIR] * 12 + [plant(PAIR, 240, 52, 7)] * 2 + [PAIR] * 6, rate=1)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review").resolve()
    model = write_planted_bundle(folder / "planted")
    paths = [write_pair(folder / "pair.avi")]
    paths += [
        write_clip(folder / f"{n}.mp4", [PAIR[:, : 160 + 2 * len(n)]]) for n in ("gone", "new")
    ]
    screen_into(folder / "out", paths, model, frames=20)
    paths[1].unlink()
    shutil.copy(paths[0], paths[2])
    with Served(folder, model, "--workers", 1, frames=20) as running:
        running.own_run = Reviewer(running, "Ana").run
        yield running


@pytest.fixture
def team(server, tmp_path):
    """Two reviewers, and a ranking of their own."""

    def at(count, **more):
        ana, bo = Reviewer(server, "Ana"), Reviewer(server, "=Bo <b>")
        ana.run = bo.run = ranking_of_files(server, tmp_path, count, **more)
        return ana, bo

    return at


def own_labels(reviewer, folder):
    rows = [row for row in reviewer.labels() if row["uri"].startswith(f"{folder}/")]
    return [row | {"uri": row["uri"].removeprefix(f"{folder}/")} for row in rows]


def test_nothing_is_given_or_changed_without_signing_in_on_our_own_page(server):
    ana = Reviewer(server, "Ana")
    video = ana.queue()[0]
    entry = {"id": uuid.uuid4().hex, "action": "label", "label": "fake"}
    reads = ["queue", "sample", "labels.csv", "bundle.zip", f"videos/{video['id']}"]
    reads += [f"videos/{video['id']}/{part}" for part in ("faces", "clip")]
    writes = ["sample", "threshold", "learn", "check", "take", f"videos/{video['id']}/entries"]
    ((name, cookie),) = ana.http.cookies.items()
    for cookies in ({}, {name: f"Qm8.{cookie.partition('.')[2]}"}):
        with httpx.Client(base_url=server.url, cookies=cookies, headers=ana.http.headers) as other:
            answers = [other.get(f"/review/{path}") for path in reads]
            answers += [other.post(f"/review/{path}", json=entry) for path in writes]
            assert {answer.status_code for answer in answers} == {401}
            assert str(server.output) not in other.get("/overview").text
    assert ana.send("POST", "session", {"name": "x", "token": "wrong"}).status_code == 401
    assert ana.send("POST", "session", {"name": "x" * 10**6, "token": ""}).status_code == 413
    given = ana.post("session", {"name": "Ana", "token": TOKEN}).headers["set-cookie"]
    assert "HttpOnly" in given and "SameSite=lax" in given and TOKEN not in given
    del ana.http.headers["X-Facesift"]
    assert {ana.send("POST", path, entry).status_code for path in [*writes, "session"]} == {403}
    assert "default-src 'none'" in ana.http.get("/").headers["content-security-policy"]
    described = server.http.get("/openapi.json").json()["paths"]
    assert {path.split("/")[1] for path in described} == {"v1", "healthz", "readyz", "metrics"}


def decoded(data_uri):
    data = base64.b64decode(data_uri.partition(",")[2])
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB).astype(int)


def spot(mask):
    return np.argwhere(mask).mean(axis=0) / len(mask)


def assert_shows_the_forgery(reviewer, video):
    face = reviewer.get(f"videos/{video['id']}/faces").json()["faces"][0]
    green, hot = decoded(face["image"]) @ [-1, 1, -1] > 100, decoded(face["heat"]).sum(axis=2) > 300
    assert spot(hot) == pytest.approx(spot(green), abs=0.04)
    clip = reviewer.get(f"videos/{video['id']}/clip")
    with av.open(io.BytesIO(clip.content)) as container:
        frames = [
            (f.time, f.to_ndarray(format="rgb24")[52, 240]) for f in container.decode(video=0)
        ]
    forged_s = [time_s for time_s, pixel in frames if pixel @ [-1, 1, -1] > 100]
    assert float(clip.headers["x-start"]) + np.array(forged_s) == pytest.approx([12, 13], abs=0.05)


def test_a_video_shows_its_moment_and_each_person(server):
    ana = Reviewer(server, "Ana")
    ana.run = server.own_run
    assert_shows_the_forgery(ana, video := ana.find("pair"))
    other = 1 - video["peak_track"]
    faces = ana.get(f"videos/{video['id']}/faces", track=other).json()["faces"]
    assert [face["track"] for face in faces] == [other] * 4
    blind = ana.get(f"videos/{video['id']}/faces", blind=True).json()
    assert {name for face in blind["faces"] for name in face} == {"time", "track", "image"}
    assert blind["tracks"] == [{"track": 0}, {"track": 1}]
    assert ana.get(f"videos/{video['id']}/clip", at=1e6).headers["x-start"] == "14.0"


def test_a_video_that_cannot_be_shown_says_why_and_keeps_its_timeline(server):
    ana = Reviewer(server, "Ana")
    ana.run = server.own_run
    data = (server.output.parent / "pair.avi").read_bytes()
    ana.http.post("/review/check", params={"name": "sent"}, content=data + b"\0").raise_for_status()
    for name, why in (("gone.mp4", "has gone"), ("new.mp4", "has changed"), ("sent", "--keep-up")):
        video = ana.find(name)
        shown = ana.get(f"videos/{video['id']}/faces").json()
        assert (shown["faces"], bool(shown["tracks"])) == ([], True)
        assert why in shown["problem"] == ana.get(f"videos/{video['id']}/clip").json()["problem"]


def test_over_s3_and_triton_with_labels_that_outlast_a_kill(s3_server, bucket, triton, tmp_path):
    name, _ = triton.serve(write_planted_bundle(tmp_path / "planted-for-pages"))
    open_store(f"s3://{bucket}").write("in/a.ts", write_pair(tmp_path / "a.ts").read_bytes())
    words = ["--triton", triton.address, "--allow", f"s3://{bucket}/in", "--workers", 1]
    with Served(tmp_path, name, *words, output=f"s3://{bucket}/out", frames=20) as server:
        server.http.post("/v1/check", params={"uri": f"s3://{bucket}/in/a.ts"}).raise_for_status()
        ana = Reviewer(server, "Ana")
        assert_shows_the_forgery(ana, video := ana.find("a.ts"))
        ana.label(video, "fake")
        server.kill()
        server.start()
        assert [(row["label"], row["reviewers"]) for row in ana.labels()] == [("fake", "Ana")]


def test_a_disagreement_counts_for_neither_until_it_is_settled(team, server, tmp_path):
    ana, bo = team(3)
    video = ana.queue()[0]
    ana.label(video, "real")
    bo.label(video, "fake")
    assert [each["id"] for each in ana.queue(show="disputed")] == [video["id"]]
    assert ana.queue(show="real") == ana.queue(show="fake") == []
    sides = [(row["label"], row["reviewers"]) for row in own_labels(ana, tmp_path)]
    assert sides == [("fake", "'=Bo <b>"), ("real", "Ana")]
    (labels := tmp_path / "labels.csv").write_bytes(ana.get("labels.csv").content)
    with pytest.raises(FacesiftError, match=r"labels give 0.*correct those that were left out"):
        facesift("calibrate", server.output, "--labels", labels, "--model", tmp_path.name)
    settling = ana.say(video, "settle", label="real")
    assert [row["label"] for row in own_labels(ana, tmp_path)] == ["real"]
    undoing = {"id": uuid.uuid4().hex, "action": "undo", "undoes": settling}
    assert bo.send("POST", f"videos/{video['id']}/entries", undoing).status_code == 403
    ana.say(video, "undo", undoes=settling)
    assert ana.find(video["uri"])["label"] == "disputed"
    ana.say(video, "unmark")
    assert ana.find(video["uri"])["label"] == "fake"


def test_an_entry_is_saved_once_and_stays_text(team, tmp_path):
    ana, _ = team(1, name="=a;@{}\u202e.mp4")
    (video,) = ana.queue()
    entry = {"id": uuid.uuid4().hex, "action": "label", "label": "real"}
    ana.post(f"videos/{video['id']}/entries", entry)
    ana.label(video, "fake")
    ana.post(f"videos/{video['id']}/entries", entry)
    ana.say(video, "note", note='x;=1+1\n-2 "\x1b')
    (row,) = own_labels(ana, tmp_path)
    assert (row["uri"], row["label"]) == ("=a;'@0\\u{202e}.mp4", "fake")
    assert row["notes"] == "Ana: x;'=1+1\n'-2 \"\\u{1b}"
    (labels := tmp_path / "labels.csv").write_bytes(ana.get("labels.csv").content)
    assert video["uri"] in [label.path for label in read_labels(labels)]
    unsaid = {"id": uuid.uuid4().hex, "action": "label"}
    assert ana.send("POST", f"videos/{video['id']}/entries", unsaid).status_code == 422


def test_a_label_is_of_the_bytes_that_were_seen(team, server, tmp_path):
    ana, _ = team(2, copies=True)
    (video,) = ana.queue()
    ana.label(video, "fake")
    assert [each["label"] for each in ana.queue(show="all", search=".mp4")] == ["fake"] * 2
    ranking_of_files(server, tmp_path, 2)
    assert len(ana.queue()) == 2
    late = {"id": uuid.uuid4().hex, "action": "label", "label": "real"}
    assert ana.send("POST", f"videos/{video['id']}/entries", late).status_code == 404
    assert [row["version"] for row in own_labels(ana, tmp_path)] == [video["version"]]


def test_many_at_once_are_never_handed_the_same_video(team, server):
    ana, _ = team(40)
    ids = [video["id"] for video in ana.queue()]

    def work(name):
        reviewer, done = Reviewer(server, name), []
        while taken := reviewer.post("take", {"ids": ids, "unlabelled": True}).json()["id"]:
            reviewer.label({"id": taken}, "real")
            done.append(taken)
        return done

    with ThreadPoolExecutor(5) as threads:
        assert sorted(each for done in threads.map(work, "vwxyz") for each in done) == sorted(ids)


def test_the_sample_is_blind_fixed_and_counts_from_its_start(team, server, tmp_path):
    ana, bo = team(45)
    scores = {video["uri"]: video["score"] for video in ana.queue()}
    ana.post("sample")
    sample = ana.get("sample").json()["videos"]
    assert not {key for key in sample[0] if "peak" in key or key in ("score", "flagged", "place")}
    assert not sample[0].keys() & {"faces_scored", "frames_scored", "longest_gap_s"}
    assert abs(np.corrcoef(range(45), [scores[video["uri"]] for video in sample])[0, 1]) < 0.7
    ranking_of_files(server, tmp_path, 45, name="later-{}.mp4")
    assert ana.queue(search="later-")
    assert ana.get("sample").json()["videos"] == sample

    def progress():
        found = ana.get("sample/progress", fpr=0.1).json()
        return found["needed"] - found["reals"], found["gap"]["number"]

    for video in sample[:2] + sample[4:30]:
        ana.label(video, "real", drawn="random")
    assert progress() == (27, 3)
    assert ana.send("POST", "threshold", fpr=0.1).status_code == 409
    ana.label(sample[2], "real", drawn="random")
    bo.label(sample[2], "fake")
    assert progress() == (27, 4)
    ana.say(sample[2], "settle", label="real", drawn="random")
    (tmp_path / sample[3]["uri"]).unlink()
    assert progress() == (0, 31)
    ana.post("threshold", fpr=0.1)
    highest = max(scores[video["uri"]] for video in sample[:30])
    for calibration in (stored(server, tmp_path), from_the_download(ana, server, tmp_path)):
        assert (calibration.threshold, calibration.reals) == (highest, 29)


def stored(server, folder):
    found = read_calibrations(open_store(server.output)).values()
    return next(each for each in found if each.model == folder.name)


def from_the_download(reviewer, server, folder):
    (labels := folder / "labels.csv").write_bytes(reviewer.get("labels.csv").content)
    facesift("calibrate", server.output, "--labels", labels, "--model", folder.name, "--fpr", 0.1)
    return stored(server, folder)


def label_the_sample(reviewer):
    """Until it is enough for 10%. Returns the videos."""
    done = []
    while (found := reviewer.get("sample/progress", fpr=0.1).json())["reals"] < found["needed"]:
        reviewer.label(found["gap"], "real", drawn="random")
        done.append(found["gap"])
    return done


def test_sampled_files_that_are_gone_count_against_the_bound(team, server, tmp_path):
    ana, _ = team(50)
    top = ana.queue()[:20]
    for video in top:
        (tmp_path / video["uri"]).unlink()
    ana.post("sample")
    label_the_sample(ana)
    ana.post("threshold", fpr=0.1)
    threshold = stored(server, tmp_path).threshold
    assert sum(video["score"] > threshold for video in top) <= 5
    assert from_the_download(ana, server, tmp_path).threshold == threshold
    ids = [video["id"] for video in top]
    assert ana.post("take", {"ids": ids, "unlabelled": True, "blind": True}).json()["id"] is None
    guess = {"id": uuid.uuid4().hex, "action": "label", "label": "fake", "drawn": "random"}
    assert ana.send("POST", f"videos/{ids[0]}/entries", guess).status_code == 409


def test_sampled_files_that_a_rerun_found_gone_stop_the_threshold(team, server, tmp_path):
    ana, _ = team(50)
    ana.post("sample")
    gone = Result(status=Status.UNAVAILABLE, cause=Cause.GONE)
    top = [(Video(video["uri"], ""), gone) for video in ana.queue()[:20]]
    for video, _ in top:
        (tmp_path / video.uri).unlink()
    (run,) = select_runs(Catalog(open_store(server.output)).runs(), tmp_path.name, None)
    commit(server.output, replace(card_of(run.model), sha256=run.model_hash), top)
    wait_for(lambda: len(ana.queue(show="unscored")) == 20)
    label_the_sample(ana)
    assert "Restore them" in ana.send("POST", "threshold", fpr=0.1).text
    with pytest.raises(FacesiftError, match="Restore them"):
        from_the_download(ana, server, tmp_path)
    assert "from the 30 that have" in ana.http.get("/sample", params={"run": ana.run}).text


def test_an_outage_changes_no_label_and_no_sample(team, tmp_path):
    ana, _ = team(40)
    ana.post("sample")
    for video in ana.queue()[:30]:
        ana.label(video, "real")
    ana.label(ana.get("sample").json()["videos"][5], "real", drawn="random")

    def state():
        return ana.get("sample").json(), ana.get("sample/progress", fpr=0.1).json(), ana.labels()

    before = state()
    away = tmp_path.rename(tmp_path.with_name(f"{tmp_path.name}-away"))
    assert [row for row in state()[2] if row["label"]] == before[2]
    assert ana.send("POST", "threshold", fpr=0.1).status_code == 409
    away.rename(tmp_path)
    assert state() == before


def test_the_sample_asks_again_for_what_was_labelled_with_its_score_showing(team, tmp_path):
    ana, _ = team(30)
    for video in ana.queue():
        ana.label(video, "real")
    ana.post("sample")
    assert ana.send("POST", "threshold", fpr=0.1).status_code == 409
    assert {row["drawn"] for row in own_labels(ana, tmp_path)} == {"rank"}
    first = ana.get("sample").json()["videos"][0]["id"]
    seen = ana.post("watch", {"ids": [first], "open": first, "holding": False, "blind": True})
    assert (seen.json()["marks"][first]["label"], seen.json()["history"]) == (None, [])
    done = label_the_sample(ana)
    assert len(done) == 29
    ana.label(done[0], "real")
    assert label_the_sample(ana) == []
    ana.label(done[0], "fake")
    assert ana.get("sample/progress", fpr=0.1).json()["reals"] == 28
    assert [video["id"] for video in label_the_sample(ana)] == [first]


@pytest.mark.parametrize("downloaded", [False, True])
def test_a_correction_puts_the_threshold_out_of_date(downloaded, team, server, tmp_path):
    ana, bo = team(31)
    ana.post("sample")
    done = label_the_sample(ana)
    from_the_download(ana, server, tmp_path) if downloaded else bo.post("threshold", fpr=0.1)
    wait_for(lambda: ana.queue()[0]["flagged"] is not None)
    who = getpass.getuser() if downloaded else "=Bo &lt;b&gt;"

    def everywhere():
        model = ["--model", tmp_path.name]
        pages = [ana.http.get(path, params={"run": ana.run}) for path in ("/sample", "/overview")]
        facesift("report", server.output, "-o", tmp_path / "r.html", "--top", 0, *model)
        printed = html.escape(facesift("results", server.output, *model))
        return [*(page.text for page in pages), (tmp_path / "r.html").read_text(), printed]

    bo.label(done[0], "real")
    ana.label(ana.get("sample/progress", fpr=0.1).json()["gap"], "real", drawn="random")
    assert all("0 of 29 were flagged" in text for text in everywhere())
    ana.label(done[1], "fake", drawn="random")
    for text in everywhere():
        assert "out of date" in text and "0 of 29" not in text
        assert re.search(rf"by {who} on \d{{4}}-\d\d-\d\d \d\d:\d\d UTC", text)
    ana.post("threshold", fpr=0.1)
    assert not any("out of date" in text for text in everywhere())


def test_compaction_keeps_the_labels_and_forgetting_erases_them(server, tmp_path):
    paths = [
        write_clip(tmp_path / f"{n}.mp4", [PAIR[:, : 160 + len(n)]]) for n in ("stay", "erased")
    ]
    (listed := tmp_path / "list.csv").write_text(f"path,case\n{paths[0]},<A-1>\n{paths[1]},B-2\n")
    words = ["--model", server.output.parent / "planted", "--frames", 20, "--workers", 1]
    assert run("screen", "--list", listed, "-o", server.output, *words).returncode == 0
    ana = Reviewer(server, "Ana")
    ana.run = server.own_run
    wait_for(lambda: len(ana.queue(search=f"{tmp_path}/")) == 2)
    stay, erased = (ana.find(str(path)) for path in paths)
    ana.post("sample")
    for video in (stay, erased):
        ana.label(video, "fake")
        ana.say(video, "note", note=f"of {video['uri']}")
    assert ana.get(f"videos/{erased['id']}/faces").json()["faces"]
    facesift("compact", server.output)
    assert len(list((server.output / "review_labels").glob("*.parquet"))) == 1
    facesift("forget", server.output, paths[1])
    late = {"id": uuid.uuid4().hex, "action": "label", "label": "real"}
    assert ana.send("POST", f"videos/{erased['id']}/entries", late).status_code == 404
    for part in ("faces", "clip"):
        assert ana.send("GET", f"videos/{erased['id']}/{part}").status_code == 404
    assert [row["uri"] for row in own_labels(ana, tmp_path)] == ["stay.mp4"]
    assert "erased.mp4" not in ana.get("sample").text + ana.get("queue", show="all").text
    stored = [pq.read_table(file).to_pydict() for file in server.output.glob("review_*/*.parquet")]
    assert "stay.mp4" in str(stored) and "erased.mp4" not in str(stored)
    shown = ana.get(f"videos/{stay['id']}/faces").json()
    assert (len(shown["faces"]), shown["listed"]) == (1, {"case": "<A-1>"})


def test_a_still_is_shown_whole(server, tmp_path):
    cv2.imwrite(str(path := tmp_path / "still.png"), PAIR[..., ::-1])
    screen_into(server.output, [path], server.output.parent / "planted", frames=20)
    ana = Reviewer(server, "Ana")
    ana.run = server.own_run
    (video,) = wait_for(lambda: ana.queue(search=str(path)))
    picture = np.frombuffer(ana.get(f"videos/{video['id']}/clip").content, np.uint8)
    assert np.array_equal(cv2.imdecode(picture, cv2.IMREAD_COLOR_RGB), PAIR)
    assert len(ana.get(f"videos/{video['id']}/faces").json()["faces"]) == 2


def test_the_cache_keeps_to_its_size_and_keeps_no_failure():
    cache, made = Cache(most_bytes=25), []

    def get(name, problem=None):
        return cache.get(
            (name, 0), lambda: made.append(name) or Made(b"x" * 10, "", problem)
        ).result()

    for name in "abacab":
        get(name)
    get("d", "Triton is down")
    get("d")
    cache.keep_only(lambda names: set(names) - {"b"})
    for name in "db":
        get(name)
    assert "".join(made) == "abcbddb"
    slow = Future()
    assert cache.get(("e", 0), slow.result) is cache.get(("e", 0), slow.result)
    slow.set_result(Made(b"", ""))
