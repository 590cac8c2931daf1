"""What real HTTP clients send, rightly and by mistake."""

import base64
import json
import os
import select
import socket
import subprocess
import threading
from urllib.parse import quote

import pytest
import uvicorn
from fastapi import APIRouter, FastAPI

from facesift.web import server as serving
from facesift.web.api.bodies import SmallBodyRoute
from tests.support.commands import wait_for
from tests.support.server import TOKEN, Served

NAME = "顔 é.mp4"
AS_IN_MAIL = f'filename="=?utf-8?B?{base64.b64encode(NAME.encode()).decode()}?="'
EXTENDED = f"filename*=utf-8''{quote(NAME)}"


@pytest.fixture(scope="module")
def server(tmp_path_factory, brightness, clip):
    with Served(tmp_path_factory.mktemp("clients"), brightness, "--allow", clip.parent) as running:
        yield running


def curl(server, path, *words):
    command = ["curl", "-q", "-s", "--noproxy", "*", "-H", f"Authorization: Bearer {TOKEN}"]
    command += ["-w", "\n%{http_code}", *map(str, words), server.url + path]
    body, _, code = subprocess.check_output(command, text=True).rpartition("\n")
    return int(code), json.loads(body)


def post_form(server, disposition, data, end=b"\r\n--edge--\r\n"):
    head = f"--edge\r\nContent-Disposition: form-data; name=file; {disposition}\r\n\r\n"
    headers = {"Content-Type": 'multipart/form-data; boundary="edge"'}
    return server.http.post("/v1/check", content=head.encode() + data + end, headers=headers)


def test_curl_uploads_a_file(server, clip):
    rows = [
        curl(server, "/v1/check", "-T", clip)[1],
        curl(server, "/v1/check/", "-T", clip)[1],
        *server.finished(curl(server, "/v1/jobs/", "-T", clip)[1]),
        curl(server, "/v1/check", "--data-binary", f"@{clip}")[1],
        curl(server, "/v1/check", "-F", f"file=@{clip}")[1],
    ]
    assert {(row["status"], row["sha256"]) for row in rows} == {("scored", rows[0]["sha256"])}
    names = [row["uri"].rpartition("/")[2] for row in rows]
    assert names == ["upload", clip.name, clip.name, "upload", clip.name]


def test_what_curl_d_makes_of_a_file_is_refused(server, clip):
    for words in ([f"@{clip}"], [f"uri={clip}"], [f"@{clip}", "-H", "Content-Type: video/mp4"]):
        code, answer = curl(server, "/v1/check", "-d", *words)
        assert (code, "--data-binary" in answer["detail"]) == (400, True)
    assert not list(server.output.glob("uploads/*"))


def test_an_offer_of_http2_loses_no_body_whatever_is_installed(brightness, clip, tmp_path):
    # uvicorn prefers this parser if it can be imported, and this one parses nothing.
    (tmp_path / "httptools.py").touch()
    paths = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    with Served(tmp_path, brightness, PYTHONPATH=paths) as other:
        _, row = curl(other, "/v1/check", "--http2", "-m", 20, "--data-binary", f"@{clip}")
    assert row["status"] == "scored"


@pytest.mark.parametrize(
    ("disposition", "name"),
    [
        (EXTENDED, NAME),
        (AS_IN_MAIL, NAME),
        (f"{AS_IN_MAIL}; {EXTENDED}", NAME),
        (f'{EXTENDED}; filename="plain.mp4"', NAME),
        (f'filename="C:\\videos\\{NAME}"', NAME),
        ('filename="a; b%20.mp4"', "a; b%20.mp4"),
        ('filename="=?none?B?YQ==?="', "=?none?B?YQ==?="),
        ("filename*=utf-8''..%2Fa%00.mp4", "a.mp4"),
        ('filename=""', "upload"),
    ],
)
def test_a_forms_file_is_found_under_its_name(disposition, name, server, clip):
    row = post_form(server, disposition, clip.read_bytes()).raise_for_status().json()
    assert (row["status"], row["uri"].split("/", 3)[3]) == ("scored", name)


def test_a_form_that_is_cut_short_is_not_taken_for_the_whole_file(server, clip):
    assert post_form(server, "filename=a.mp4", clip.read_bytes(), end=b"").status_code == 400
    assert not list(server.output.glob("uploads/*"))


def test_no_parameter_is_passed_over(server, clip):
    post, data = server.http.post, clip.read_bytes()
    for answer, phrase in [
        (post("/v1/check?every=1&case_id=7", content=data), "'every'; this route takes name, uri"),
        (post("/v1/jobs?case_id=7", content=data), "case_id"),
        (post("/v1/check", params={"uri": [str(clip)] * 2}), "more than once"),
        (post("/v1/check", params={"uri": str(clip), "name": "a"}), "?name="),
        (post("/v1/check", files={"file": data}, data={"every": "1"}), "every"),
        (server.http.get("/v1/results?minscore=0.5"), "min_score"),
    ]:
        assert (answer.status_code, phrase in answer.json()["detail"]) == (422, True), answer.text


def test_a_body_that_trickles_is_cut_off(monkeypatch):
    monkeypatch.setattr("facesift.web.api.bodies._HEAD_START_S", 0.2)
    router, app = APIRouter(route_class=SmallBodyRoute), FastAPI()

    @router.post("/")
    def take(body: dict) -> None:
        pass

    app.include_router(router)
    running = uvicorn.Server(serving.configured(app, 600))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        (thread := threading.Thread(target=running.run, args=[[listener]], daemon=True)).start()
        with socket.create_connection(address) as line:
            line.sendall(b"POST / HTTP/1.1\r\nHost: here\r\nContent-Length: 90000\r\n\r\n")
            wait_for(lambda: select.select([line], [], [], 0)[0] or not line.send(b" "))
            answer = line.recv(1000)
        running.should_exit = True
        thread.join()
    assert answer.startswith(b"HTTP/1.1 408")
    assert b"connection: close" in answer.lower()


def test_it_outwaits_load_balancers_but_not_a_client_that_holds_up_its_stop():
    config = serving.configured(FastAPI(), 90)
    assert config.timeout_keep_alive > 600
    assert config.timeout_graceful_shutdown == 90
