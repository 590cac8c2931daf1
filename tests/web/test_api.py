"""The HTTP API of a real `facesift serve`."""

import asyncio
import json
import math
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest
from fastapi import HTTPException

import facesift
from facesift.jobs.metrics import Monitor
from facesift.web.api.operations import health
from tests.support.aws import Minio
from tests.support.bundles import write_bundle
from tests.support.commands import assert_one_line_error, run, wait_for
from tests.support.outputs import facesift as in_process
from tests.support.outputs import write_scores
from tests.support.server import TOKEN, Served


@pytest.fixture(scope="module")
def server(tmp_path_factory, brightness, clip):
    limits = ["--max-upload-mb", 1, "--queue", 4, "--workers", 2, "--allow", clip.parent]
    with Served(tmp_path_factory.mktemp("served"), brightness, *limits) as running:
        yield running


def spooled(server):
    return os.listdir(server.output / "uploads")


@contextmanager
def half_sent(server, data):
    head = (
        f"POST /v1/check HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {TOKEN}\r\n"
        f"Content-Length: {len(data)}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", server.port)) as line:
        line.sendall(head.encode() + data[:1000])
        yield line


def test_one_clip_gets_one_score_every_way(server, clip, brightness, tmp_path):
    data, post = clip.read_bytes(), server.http.post
    rows = [
        post("/v1/check", content=data).json(),
        post("/v1/check", files={"any": ("../顔 <b>.mp4", data)}, data={"other": "x"}).json(),
        post("/v1/check", params={"uri": str(clip)}).json(),
        *server.finished(post("/v1/jobs", content=data).json()),
    ]
    assert rows[1]["uri"].endswith("/顔 <b>.mp4")
    stored = facesift.read_results(server.output)["result_id"].to_pylist()
    assert {row["result_id"] for row in rows} <= set(stored)
    words = ["--model", brightness, "--frames", 2]
    rows += json.loads(run("check", clip, *words, "--format", "json").stdout)
    run("screen", clip, "-o", tmp_path, *words)
    rows += facesift.read_results(tmp_path).to_pylist()
    assert {(row["status"], row["score"]) for row in rows} == {("scored", rows[-1]["score"])}
    assert not spooled(server)


def test_every_route_with_data_wants_the_token(server):
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        answers = {
            path: httpx.request(method, server.url + path, headers=headers).status_code
            for path, methods in paths.items()
            for method in methods
        }
        assert {path for path, code in answers.items() if code != 401} == {"/healthz", "/readyz"}
    assert 'facesift_http_requests_total{code="401"' in server.http.get("/metrics").text
    listening = server.process.net_connections()
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}


def test_its_description_needs_no_other_host(server):
    links = re.findall(r'(?:src|href)="(.*?)"', server.http.get("/docs").text)
    assert len(links) >= 2
    assert all(link[0] == "/" and server.http.get(link).is_success for link in links)


def test_bad_uploads_get_clear_answers_and_leave_no_file(server, clip):
    post = server.http.post
    for answer, code, phrase in [
        (post("/v1/check"), 400, "empty"),
        (post("/v1/jobs", files={"file": ("a.mp4", b"")}), 400, "empty"),
        (post("/v1/check", files={"file": (None, "a.mp4")}), 400, "no file"),
        (post("/v1/check", files={"a": b"1", "b": b"2"}), 400, "Too many files"),
        (post("/v1/check", json={"uri": str(clip)}), 400, "?uri="),
        (post("/v1/check", params={"uri": str(clip)}, content=b"another"), 400, "both"),
        (post("/v1/check", content=bytes(1_000_001)), 413, "--max-upload-mb"),
        (post("/v1/check", content=iter([bytes(600_000)] * 2)), 413, "--max-upload-mb"),
        (post("/v1/check", content=b"not a video"), 200, "not a video"),
    ]:
        assert (answer.status_code, phrase in answer.json()["detail"]) == (code, True), answer.text
    rows = facesift.read_results(server.output).num_rows
    with half_sent(server, clip.read_bytes()):
        wait_for(lambda: spooled(server))
    wait_for(lambda: not spooled(server))
    assert facesift.read_results(server.output).num_rows == rows
    assert "Traceback" not in server.log.read_text()


def test_a_full_queue_says_when_to_come_back(server, clip):
    data = clip.read_bytes()
    with (
        half_sent(server, data),
        half_sent(server, data),
        half_sent(server, data),
        half_sent(server, data),
    ):
        wait_for(lambda: len(spooled(server)) == 4)
        answer = server.http.post("/v1/check", content=b"x")
        assert (answer.status_code, answer.headers["Retry-After"]) == (429, "5")
    wait_for(lambda: not spooled(server))


def test_killed_workers_cost_no_answer(server, clip):
    for worker in server.process.children():
        worker.kill()
    with ThreadPoolExecutor() as threads:
        sent = [clip.read_bytes()] * 3
        rows = list(threads.map(lambda data: server.http.post("/v1/check", content=data), sent))
    assert [row.json()["status"] for row in rows] == ["scored"] * 3
    assert not spooled(server)


def test_it_reads_nothing_outside_the_allowed_places(server, clip, tmp_path):
    (tmp_path / "private.mp4").write_bytes(clip.read_bytes())
    (clip.parent / "link").symlink_to(tmp_path / "private.mp4")
    for uri in [
        tmp_path / "private.mp4",
        clip.parent / "link",
        clip.parent / ".." / tmp_path.name / "private.mp4",
        f"{clip.parent}-other/a.mp4",
        f"{server.url}/healthz",
        "s3://bucket/a.mp4",
        "\0",
    ]:
        assert server.http.post("/v1/check", params={"uri": str(uri)}).status_code == 403, uri
    (clip.parent / "link").unlink()
    assert server.http.post("/v1/jobs", params={"uri": f"{clip}.no"}).status_code == 404


def test_other_jobs_rows_are_listed_and_survive_a_compaction(server):
    scores = {f"/archive/{number}.mp4": number / 10 for number in range(5)} | {"/none.mp4": None}
    write_scores(server.output, scores)

    def listed(**query):
        return server.http.get("/v1/results", params=query).json()

    (row,) = wait_for(lambda: listed(uri="/archive/3.mp4")["results"])
    run_of = {name: row[name] for name in ("model_hash", "settings_id")}
    assert server.http.get(f"/v1/results/{row['result_id']}").json() == row
    in_process("compact", server.output)
    write_scores(server.output, {"/archive/0.mp4": 0.9})
    wait_for(lambda: listed(uri="/archive/0.mp4")["results"][0]["score"] == 0.9)
    first = listed(**run_of, limit=4)
    second = listed(**run_of, limit=4, offset=first["next_offset"])
    assert [each["score"] for each in first["results"]] == [0.9, 0.4, 0.3, 0.2]
    assert ([each["score"] for each in second["results"]], second["next_offset"]) == (
        [0.1, None],
        None,
    )
    assert len(listed(**run_of, status="no_face")["results"]) == 1
    assert "calibrate" in listed(flagged=True)["detail"]


def test_a_video_that_was_forgotten_is_screened_afresh(server, clip):
    before = server.http.post("/v1/check", params={"uri": str(clip)}).json()
    in_process("forget", server.output, clip)
    after = server.http.post("/v1/check", params={"uri": str(clip)}).raise_for_status().json()
    assert (after["score"], after["result_id"] == before["result_id"]) == (before["score"], False)


def test_schemathesis_finds_no_server_error(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    words = ["run", f"{server.url}/openapi.json", "-H", f"Authorization: Bearer {TOKEN}"]
    words += ["--checks", checks, "--phases", "coverage,fuzzing", "-n", 15, "--seed", 1]
    words += ["--suppress-health-check", "all", "--request-timeout", 120]
    finished = run(*words, program="schemathesis", cwd=tmp_path)
    assert finished.returncode == 0, finished.stdout


def test_a_second_server_cannot_take_the_spool(server, brightness):
    finished = run("serve", "-o", server.output, "--port", 0, "--model", brightness, timeout=60)
    assert_one_line_error(finished, "--spool")


def test_accepted_jobs_survive_a_kill_and_sigterm_drains(brightness, clip, tmp_path):
    data = clip.read_bytes()
    with Served(tmp_path, brightness, "--workers", 1) as server:
        (worker,) = server.process.children()
        worker.suspend()
        jobs = [server.http.post("/v1/jobs", content=data).json() for _ in range(3)]
        with half_sent(server, data):
            wait_for(lambda: len(spooled(server)) == 7)
            server.kill()
        worker.kill()
        server.start()
        assert [server.finished(job)[0]["status"] for job in jobs] == ["scored"] * 3
        assert not spooled(server)
        with half_sent(server, data) as line:
            wait_for(lambda: spooled(server))
            server.process.terminate()
            line.sendall(data[1000:])
            assert b'"status":"scored"' in line.makefile("rb").read()
        assert server.process.wait() == 0
    assert (facesift.read_results(server.output).num_rows, spooled(server)) == (4, [])


def test_it_makes_a_token_and_blames_an_upload_that_overruns(brightness, clip, tmp_path):
    words = ["--timeout", 0.001, "--keep-uploads"]
    with Served(tmp_path, brightness, *words, FACESIFT_TOKEN="") as server:
        assert server.http.get("/v1/results").status_code == 401
        token = re.search(r"token (\S+)", server.log.read_text())[1]
        server.http.headers["Authorization"] = f"Bearer {token}"
        assert server.http.post("/v1/check", content=clip.read_bytes()).json()["cause"] == "timeout"
        server.kill()
        server.start()
        assert clip.stat().st_size in [os.path.getsize(f) for f in server.output.glob("uploads/*")]


def test_an_output_that_fails_is_a_503_until_it_is_back(bucket, proxy, brightness, clip, tmp_path):
    with Served(tmp_path, brightness, output=f"s3://{bucket}/out") as server:
        proxy.fault = lambda action, _: (403, "AccessDenied") if action == "PUT" else None
        refused = server.http.post("/v1/check", content=clip.read_bytes())
        assert (refused.status_code, "Cannot write" in refused.text) == (503, True)
        assert server.http.get("/readyz").status_code == 503
        job = server.http.post("/v1/jobs", content=clip.read_bytes()).json()
        proxy.fault = lambda *_: None
        assert server.finished(job)[0]["status"] == "scored"
        assert server.http.get("/readyz").is_success


def test_a_minio_bucket_triggers_screening(brightness, clip, monkeypatch, tmp_path):
    minio = Minio(tmp_path / "minio")
    monkeypatch.setenv("AWS_ENDPOINT_URL", minio.url)
    with Served(tmp_path, brightness, "--allow", "s3://videos/in") as server:
        hook = {"ENABLE": "on", "ENDPOINT": f"{server.url}/v1/events", "AUTH_TOKEN": TOKEN}
        for name, value in hook.items():
            monkeypatch.setenv(f"MINIO_NOTIFY_WEBHOOK_{name}_FACESIFT", value)
        with minio:
            minio.s3.create_bucket(Bucket="videos")
            target = {
                "QueueArn": "arn:minio:sqs::FACESIFT:webhook",
                "Events": ["s3:ObjectCreated:*"],
            }
            minio.s3.put_bucket_notification_configuration(
                Bucket="videos", NotificationConfiguration={"QueueConfigurations": [target]}
            )
            for key in ("internal/a.mp4", "in/a+b 顔.mp4"):
                minio.upload("videos", key, clip.read_bytes())
            wait_for(lambda: "outside --allow" in server.log.read_text())
            (row,) = wait_for(lambda: server.http.get("/v1/results").json()["results"])
    assert (row["uri"], row["status"]) == ("s3://videos/in/a+b 顔.mp4", "scored")


def test_it_scores_on_triton(triton, server, clip, tmp_path):
    with Served(tmp_path, "brightness", "--triton", triton.address) as other:
        here, there = (
            each.http.post("/v1/check", content=clip.read_bytes()).json()
            for each in (server, other)
        )
    assert there["score"] == pytest.approx(here["score"], abs=1e-5)


def test_it_outlives_a_disk_that_fails_under_both_output_and_spool(brightness, clip, tmp_path):
    with Served(tmp_path, brightness, "--workers", 1) as server, ThreadPoolExecutor() as threads:
        (worker,) = server.process.children()
        worker.suspend()
        sent = threads.submit(server.http.post, "/v1/check", content=clip.read_bytes())
        wait_for(lambda: "facesift_backlog_videos 1" in server.http.get("/metrics").text)
        server.output.rename(tmp_path / "away")
        server.output.touch()
        worker.resume()
        assert sent.result().status_code == 503
        assert "its spool" in server.http.post("/v1/jobs", content=b"x").json()["detail"]
        server.output.unlink()
        (tmp_path / "away").rename(server.output)
        wait_for(lambda: server.http.get("/readyz").is_success)


def test_a_long_outage_asks_for_no_restart():
    stalled = Monitor("", None, retry_s=-math.inf)
    stalled.beat(facesift.Summary(output="", models=[]))
    site = SimpleNamespace(job=SimpleNamespace(monitor=stalled), service=SimpleNamespace())
    site.service.problem = "Triton is down."
    assert asyncio.run(health(site)) == "ok"
    site.service.problem = None
    with pytest.raises(HTTPException, match="stuck"):
        asyncio.run(health(site))


def test_it_answers_with_a_model_that_was_replaced_under_it(clip, tmp_path):
    with Served(tmp_path, write_bundle(tmp_path / "model"), "--workers", 1) as server:
        card = json.loads(
            (write_bundle(tmp_path / "model", divisor=300.0) / "model.json").read_text()
        )
        server.process.children()[0].kill()
        assert server.http.post("/v1/check", content=clip.read_bytes()).status_code == 503
        wait_for(lambda: server.http.get("/readyz").is_success)
        row = server.http.post("/v1/check", content=clip.read_bytes()).json()
    assert row["model_hash"] == card["sha256"]
