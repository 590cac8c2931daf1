"""Keys, sessions, single sign-on, the audit log and retention, on running servers."""

import json
import re
import shutil
import signal
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import pyarrow.parquet as pq
import pytest
from fastapi.routing import iter_route_contexts

from facesift.core.durations import duration
from facesift.core.errors import FacesiftError
from facesift.results import writer
from facesift.web.server import new_application
from tests.support.commands import wait_for
from tests.support.outputs import facesift, write_scores
from tests.support.provider import provider
from tests.support.reviewers import Reviewer
from tests.support.server import TOKEN, Receiver, Served

ROLES = ["nobody", "submit", "review", "admin"]
# A route that is not named here must be for admins alone.
LEAST_ROLE = {
    "nobody": r"GET /(|sample|learn|overview|healthz|readyz|review/sso.*)|POST /review/session",
    "submit": r"(POST|PUT) /v1/(check|jobs|events).*|GET /v1/(jobs/{id}|results(/{result_id})?)",
    "review": r"GET /metrics|\w+ /v1/.*similar|DELETE /review/session"
    r"|GET /review/(queue|videos.*|sample.*|learn|labels.csv)"
    r"|POST /review/(take|watch|check|sample|videos/{result_id}/entries)",
}
SECRET = "whsec_" + "a" * 32


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, brightness, receiver):
    words = "--workers", 1, "--keep-uploads", "--notify", receiver.url, "--notify-above", 0
    secrets = {"FACESIFT_WEBHOOK_SECRET": SECRET, "FACESIFT_OIDC_CLIENT_SECRET": "hush-hush"}
    folder = tmp_path_factory.mktemp("access")
    with provider() as sso, Served(folder, brightness, *words, *sso, **secrets) as running:
        yield running


def new_key(server, name, role):
    return facesift("keys", "add", server.output, name, "--role", role).strip()


def client(server, key=None):
    """With the key as a header, and signed in with it if it may."""
    headers = {"X-Facesift": "1"} | ({"Authorization": f"Bearer {key}"} if key else {})
    http = httpx.Client(base_url=server.url, headers=headers, timeout=60)
    if key:
        http.post("/review/session", json={"token": key})
    return http


def audited(server, **wanted):
    def lines():
        every = map(json.loads, facesift("audit", server.output).splitlines())
        return [line for line in every if wanted.items() <= line.items()]

    return wait_for(lines, 30)


def everything_in(folder):
    """Its files' names and bytes, and what its Parquet files say."""
    found = []
    for path in folder.rglob("*"):
        with suppress(OSError):
            found += [path.name.encode(), path.read_bytes()]
            if path.suffix == ".parquet":
                found.append(str(pq.read_table(path).to_pylist()).encode())
    return b"".join(found)


def test_every_route_as_nobody_and_as_each_role(server):
    clients = [client(server), *(client(server, new_key(server, f"a {r}", r)) for r in ROLES[1:])]
    app = new_application(SimpleNamespace(site=None))
    routes = [
        f"{method} {route.path}"
        for route in iter_route_contexts(app.routes)
        for method in route.methods or ()
        if not route.path.startswith(("/docs", "/openapi.json", "/static-offline-docs"))
    ]
    assert len(routes) > 35
    for route in sorted(routes, key=lambda each: each.endswith("session")):
        least = next((r for r, those in LEAST_ROLE.items() if re.fullmatch(those, route)), "admin")
        method, path = re.sub("{.*?}", "0" * 32, route).split()
        for role, http in zip(ROLES, clients, strict=True):
            answer = http.request(method, path)
            if least == "nobody":
                assert role != "nobody" or str(server.output) not in answer.text, route
            else:
                is_refused = answer.status_code in (401, 403)
                assert is_refused == (ROLES.index(role) < ROLES.index(least)), (route, role)


def test_a_submit_key_gets_its_own_answers_and_attachments_alone(server, receiver, clip):
    own, other = (client(server, new_key(server, name, "submit")) for name in ("own", "other"))
    asked = {"name": "case.mp4", "reference": "=T-7", "metadata": '{"queue": ["é", 1]}'}
    job = own.post("/v1/jobs", params=asked, content=clip.read_bytes()).json()
    (row,) = server.finished(job)
    wait_for(lambda: "case.mp4" in receiver.names())
    (sent,) = [json.loads(body)["data"] for _, body in receiver.taken if b"case.mp4" in body]
    for each in (row, sent, *own.get("/v1/results").json()["results"]):
        assert (each["reference"], each["submitted_by"]) == ("=T-7", "own")
        assert each["metadata"] == {"queue": ["é", 1]}
        assert re.fullmatch(f"{server.url}/.*video={row['result_id']}", each["review_url"])
    assert "'=T-7" in facesift("results", server.output, "--format", "csv")
    for path in (f"/v1/jobs/{job['id']}", f"/v1/results/{row['result_id']}"):
        assert (own.get(path).status_code, other.get(path).status_code) == (200, 404)
    assert other.get("/v1/results", params={"sha256": row["sha256"]}).json()["results"] == []
    assert own.post("/v1/check", params={"metadata": "[1]"}, content=b"x").status_code == 422
    metrics = server.http.get("/metrics").text
    assert re.search(r'facesift_verdicts_total{.*verdict="cannot_tell"} [1-9]', metrics)
    assert re.search(r"facesift_peak_score_count{.*} [1-9]", metrics)


def test_revoking_and_signing_out_reach_every_server_and_no_secret_is_kept(
    server, brightness, tmp_path
):
    key = new_key(server, "Dee", "review")
    with pytest.raises(FacesiftError, match="There is a key named dee"):
        new_key(server, "dee", "admin")
    staying, leaving = client(server, key), client(server, key)
    cookies = dict(leaving.cookies)
    impostor = {"name": "DEE", "token": TOKEN}
    assert client(server).post("/review/session", json=impostor).status_code == 403
    with Served(tmp_path, brightness, "--spool", tmp_path / "s", output=server.output) as second:
        stolen = httpx.Client(base_url=second.url, cookies=cookies)
        assert stolen.get("/review/learn").status_code == 200
        leaving.delete("/review/session").raise_for_status()
        wait_for(lambda: stolen.get("/review/learn").status_code == 401, 10)
        assert staying.get("/review/learn").status_code == 200
        facesift("keys", "revoke", server.output, "Dee")
        for url in (f"{second.url}/v1/results", "/v1/results", "/review/learn"):
            wait_for(lambda url=url: staying.get(url).status_code == 401, 10)
    assert "Dee  (revoked" in facesift("keys", "list", server.output)
    for event in ("sign_in", "sign_out"):
        audited(server, event=event, who="Dee", via="key")
    audited(server, event="refusal", route="GET /v1/results", status=401)
    kept = everything_in(server.output) + server.log.read_bytes() + second.log.read_bytes()
    for secret in (key, TOKEN, *cookies.values(), "hush-hush"):
        assert secret.encode() not in kept


def through_the_provider(server, person):
    http = client(server)
    there = http.get("/review/sso", params={"back": "overview?run=1"}).headers["location"]
    assert "code_challenge=" in there
    return http, httpx.post(there, data={"sub": person}).headers["location"]


def test_single_sign_on_gives_the_verified_name_and_the_claims_role(server, clip):
    row = server.http.post("/v1/check", content=clip.read_bytes() + b"sso").json()
    ana, back = through_the_provider(server, "ana")
    assert client(server).get(back).status_code == 401  # in another browser
    assert ana.get(back).headers["location"] == f"{server.url}/overview?run=1"
    entry = {"id": "a" * 32, "action": "label", "label": "real"}
    ana.post(f"/review/videos/{row['result_id']}/entries", json=entry).raise_for_status()
    assert Reviewer(server, "Eve").labels()[0]["reviewers"] == "ana@example.com"
    audited(server, event="label", who="ana@example.com", label="real", uri=row["uri"])
    bo, back = through_the_provider(server, "bo")
    bo.get(back)
    assert [http.post("/review/learn").status_code for http in (ana, bo)] == [403, 422]
    cy, back = through_the_provider(server, "cy")
    assert "cy@example.com may not review" in cy.get(back).text
    assert cy.get("/review/learn").status_code == 401


def test_deleting_a_result_leaves_no_name_and_the_audit_log_does_not_undo_that(server, clip):
    asked = {"name": "zebra.mp4", "reference": "okapi"}
    row = server.http.post("/v1/check", params=asked, content=clip.read_bytes() + b"z").json()
    eve = Reviewer(server, "Eve")
    eve.get(f"videos/{row['result_id']}/faces")
    eve.say(eve.find("zebra"), "note", note="a zebra")
    audited(server, event="view", uri=row["uri"])
    assert server.http.delete(f"/v1/results/{row['result_id']}").status_code == 204
    assert server.http.get(f"/v1/results/{row['result_id']}").status_code == 404
    audited(server, event="erasure", result_id=row["result_id"], uri=None)
    assert not re.search(f"zebra|okapi|{row['sha256']}".encode(), everything_in(server.output))


def test_a_server_forgets_what_is_past_its_retention_time(brightness, clip, tmp_path):
    with Served(tmp_path, brightness, "--retain", "3s", "--keep-uploads") as server:
        asked = {"name": "zebra.mp4", "reference": "okapi"}
        server.http.post("/v1/check", params=asked, content=clip.read_bytes()).raise_for_status()
        audited(server, event="erasure", who="retention", videos=1)
        server.process.send_signal(signal.SIGTERM)
        server.process.wait()
    left = everything_in(server.output)
    assert not re.search(b"zebra|okapi", left)
    assert clip.read_bytes()[:2000] not in left


def test_older_than_goes_by_the_last_screening(tmp_path, monkeypatch):
    class LongAgo(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(UTC) - timedelta(days=100)

    with monkeypatch.context() as patched:
        patched.setattr(writer, "datetime", LongAgo)
        write_scores(tmp_path, {"/killed.mp4": 0.5})
        shutil.rmtree(tmp_path / "videos")
        write_scores(tmp_path, {"/old.mp4": 0.5, "/again.mp4": 0.5})
    write_scores(tmp_path, {"/again.mp4": 0.5, "/new.mp4": 0.5})
    assert "erased: 0" in facesift("forget", tmp_path, "--older-than", "15 Weeks")
    said = facesift("forget", tmp_path, "--older-than", "90d")
    assert re.findall(r"/(\w+).mp4", said) == ["killed", "old"]
    assert not re.search(b"/old.mp4|/killed.mp4", everything_in(tmp_path))
    assert "/again.mp4" in facesift("results", tmp_path)


@pytest.mark.parametrize("text", ["6m", "90", "", "-1d", "5ms", "3 months"])
def test_an_age_that_could_be_misread_is_refused(text):
    with pytest.raises(FacesiftError, match="such as 90d"):
        duration(text, "--retain")
