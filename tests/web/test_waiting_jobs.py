"""What may happen between a job's 202 and its row."""

import os
import shutil
from contextlib import contextmanager

import pytest

import facesift
from facesift.storage.store import open_store
from tests.support.commands import wait_for
from tests.support.outputs import facesift as command
from tests.support.reviewers import Reviewer
from tests.support.server import Served


@pytest.fixture(scope="module")
def server(tmp_path_factory, brightness):
    (allowed := (folder := tmp_path_factory.mktemp("waiting")) / "in").mkdir()
    words = ["--workers", 1, "--allow", allowed, "--keep-uploads"]
    with Served(folder, brightness, *words) as running:
        running.allowed = allowed
        yield running


@pytest.fixture
def private(tmp_path, clip):
    return shutil.copy2(clip, tmp_path / "s.mp4")


@contextmanager
def held_up(server):
    workers = server.process.children()
    for worker in workers:
        worker.suspend()
    try:
        yield
    finally:
        for worker in workers:
            worker.resume()


def submit(server, content=None, **query):
    return server.http.post("/v1/jobs", content=content, params=query).raise_for_status().json()


def state(server, job):
    answer = server.http.get(f"/v1/jobs/{job['id']}")
    return answer.json().get("state", answer.status_code)


def test_a_loop_of_links_is_no_way_out_of_the_allowed_folder(server, private):
    (server.allowed / "loop").symlink_to("loop")
    (server.allowed / "dl").symlink_to(private.parent)
    answer = server.http.post("/v1/check", params={"uri": f"{server.allowed}/loop/../dl/s.mp4"})
    assert answer.status_code == 403


def test_a_link_that_stays_within_it_is_followed(server, clip):
    real = shutil.copy(clip, server.allowed / "real.mp4")
    (link := server.allowed / "alias.mp4").symlink_to(real)
    row = server.http.post("/v1/check", params={"uri": str(link)}).json()
    assert (row["uri"], row["status"]) == (str(real), "scored")


def test_a_file_or_folder_that_is_swapped_for_a_link_is_not_read(server, private):
    paths = [server.allowed / f"swapped-{number}/s.mp4" for number in range(6)]
    with held_up(server):  # so that some are in a worker's hands, and the others wait
        for path in paths:
            path.parent.mkdir()
            shutil.copy2(private, path)  # the same version, so that only the link gives it away
        jobs = [submit(server, uri=str(path)) for path in paths]
        for path in paths[::2]:
            path.unlink()
            path.symlink_to(private)
        for path in paths[1::2]:
            shutil.rmtree(path.parent)
            path.parent.symlink_to(private.parent)
    rows = [row for job in jobs for row in server.finished(job)]
    assert [(row["cause"], row["sha256"], row["version"]) for row in rows[-2:]] == [
        ("forbidden", None, "")
    ] * 2
    assert {row["cause"] for row in rows} == {"forbidden"}


def test_nor_is_it_shown_to_reviewers(server, private):
    # With bytes of its own, since a copy that may be read would be shown in its place.
    (path := server.allowed / "shown.mp4").write_bytes(private.read_bytes() + b"\0\0\0\x08free")
    private = shutil.copy2(path, private.with_name("shown.mp4"))
    row = server.http.post("/v1/check", params={"uri": str(path)}).json()
    path.unlink()
    path.symlink_to(private)
    reviewer = Reviewer(server, "Ann")
    assert reviewer.get(f"videos/{row['result_id']}/faces").json()["faces"] == []
    assert "json" in reviewer.get(f"videos/{row['result_id']}/clip").headers["content-type"]


def forget_while_waiting(server, clip):
    with held_up(server):
        jobs = [submit(server, clip.read_bytes(), name="secret.mp4") for _ in range(4)]
        last = submit(server, clip.read_bytes(), name="other.mp4")
        names = [jobs[0]["uri"].removesuffix("/secret.mp4"), *(job["uri"] for job in jobs[1:])]
        printed = command("forget", server.output, *names)
    server.finished(last)
    wait_for(lambda: "waiting" not in {state(server, job) for job in jobs})
    assert "secret" not in str(facesift.read_results(server.output)["uri"].to_pylist())
    assert {state(server, job) for job in jobs} == {404}
    assert "secret" not in server.log.read_text()
    assert "Videos erased: 4" in printed


def test_an_upload_that_is_forgotten_while_it_waits_never_comes_back(server, clip):
    forget_while_waiting(server, clip)


def test_nor_from_a_spool_that_is_outside_the_output(bucket, brightness, clip, tmp_path):
    words = ["--workers", 1, "--spool", tmp_path / "spool"]
    with Served(tmp_path, brightness, *words, output=f"s3://{bucket}/out") as other:
        forget_while_waiting(other, clip)
        wait_for(lambda: not open_store(other.output).names("uploads"))
    assert not os.listdir(tmp_path / "spool")


def test_each_of_two_servers_answers_for_the_others_jobs(server, brightness, clip, tmp_path):
    words = ["--workers", 1, "--spool", tmp_path / "spool"]
    with Served(tmp_path, brightness, *words, output=server.output, frames=3) as other:
        for taker, asked in ((server, other), (other, server)):
            with held_up(taker):
                job = submit(taker, clip.read_bytes())
                assert state(asked, job) == "waiting"
            (ours,), (theirs,) = taker.finished(job), asked.finished(job)
        assert ours | {"review_url": theirs["review_url"]} == theirs
        assert state(other, {"id": job["id"][:-4]}) == 404


def test_the_report_shows_a_kept_upload(server, brightness, clip, tmp_path):
    server.http.post("/v1/check?name=kept.mp4", content=clip.read_bytes()).raise_for_status()
    (row,) = (r for r in server.http.get("/v1/results").json()["results"] if "kept" in r["uri"])
    words = ["--output", tmp_path / "report.html", "--settings", row["settings_id"]]
    command("report", server.output, "kept.mp4", "--model", brightness, *words)
    assert (tmp_path / "report.html").read_text().count('"image":') == row["faces_scored"]
