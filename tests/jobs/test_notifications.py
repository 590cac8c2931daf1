"""`--notify`, against a receiver on loopback."""

import base64
import hmac
import json
import math
import os
import signal
import socket
import threading
from contextlib import suppress

import pytest

import facesift
from facesift.core.interrupts import Interrupts
from facesift.jobs import webhooks
from facesift.jobs.notifications import Notifier
from facesift.jobs.options import JobOptions
from facesift.results.parts import write_part
from facesift.storage.store import open_store
from tests.support.bundles import write_bundle
from tests.support.clips import write_clip
from tests.support.commands import run, running, wait_for
from tests.support.outputs import CARD, write_labels, write_scores
from tests.support.outputs import facesift as in_process
from tests.support.portraits import portrait
from tests.support.server import Receiver, Served

KEY = b"a key of the tests, and no other"
LIGHT = {f"light-{number}.mp4" for number in range(12)}


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("FACESIFT_WEBHOOK_SECRET", f"whsec_{base64.b64encode(KEY).decode()}")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notify")
    light = write_clip(folder / "light-0.mp4", [portrait()] * 2)
    for name in LIGHT - {light.name}:
        os.link(light, folder / name)
    write_clip(folder / "dark.mp4", [portrait() // 3] * 2)
    (folder / "empty.mp4").touch()
    return folder


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def options(brightness, receiver):
    return {"model": brightness, "frames": 2, "workers": 1, "notify": receiver.url}


def test_rows_above_the_calibrated_threshold_are_sent_signed(folder, receiver, options, tmp_path):
    weights = json.loads((options["model"] / "model.json").read_text())["sha256"]
    reals = {f"/real/{number}.mp4": 0.2 + number / 1000 for number in range(40)}
    write_scores(tmp_path / "out", reals, sha256=weights, frames=2)
    labels = write_labels(tmp_path / "labels.csv", [(uri, "real") for uri in reals])
    in_process("calibrate", tmp_path / "out", "--labels", labels, "--fpr", 0.1)
    assert facesift.screen(folder, tmp_path / "out", **options).notify_problem is None
    assert (receiver.names(), len(receiver.taken)) == (LIGHT, len(LIGHT))
    stored = {row["result_id"]: row for row in facesift.read_results(tmp_path / "out").to_pylist()}
    for headers, body in receiver.taken:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        mark = base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{mark}"
        row = json.loads(body)["data"]
        assert (row["score"], row["flagged"]) == (stored[row["result_id"]]["score"], True)
        assert "embedding" not in row
    assert not os.listdir(tmp_path / "out/outbox")


def test_with_the_receiver_hanging_and_the_job_killed_all_are_still_delivered(
    folder, receiver, brightness, tmp_path
):
    words = ["screen", folder, "-o", tmp_path, "--model", brightness, "--frames", 2]
    words += ["--workers", 1, "--notify", receiver.url, "--notify-above", 0.3]
    back = threading.Event()
    receiver.status = lambda _row: back.wait(60) and 503
    with running(*words):
        wait_for(lambda: receiver.tried and facesift.read_results(tmp_path).num_rows == 14)
    back.set()
    refused = run(*words)
    assert (refused.returncode, "not yet delivered" in refused.stderr) == (1, True)
    assert "hush" not in refused.stderr
    receiver.status = lambda _row: 200
    assert run(*words).returncode == 0
    assert receiver.names() == LIGHT
    assert len({headers["webhook-id"] for headers, _ in receiver.tried}) == len(LIGHT)


def test_a_kill_just_before_the_commit_repeats_a_message_under_its_id(
    folder, receiver, options, monkeypatch, tmp_path
):
    def all_but_videos(store, table, *rest):
        if table == "videos":
            raise facesift.FacesiftError("killed")
        return write_part(store, table, *rest)

    options |= {"notify_above": 0.3}
    with monkeypatch.context() as broken, pytest.raises(facesift.FacesiftError, match="killed"):
        broken.setattr("facesift.results.writer.write_part", all_but_videos)
        facesift.screen(folder / "light-0.mp4", tmp_path, **options)
    facesift.screen(folder / "light-0.mp4", tmp_path, **options)
    first, second = (headers["webhook-id"] for headers, _ in receiver.taken)
    assert first == second


def test_a_refused_row_holds_up_no_other_and_goes_to_no_other_receiver(
    folder, receiver, options, tmp_path
):
    options |= {"notify_above": 0.3}
    receiver.status = lambda row: 400 if "light-0" in row["uri"] else 200
    assert "400" in facesift.screen(folder, tmp_path, **options).notify_problem
    assert receiver.names() == LIGHT - {"light-0.mp4"}
    with Receiver() as other:
        facesift.screen(folder, tmp_path, **options | {"notify": other.url})
    assert not other.tried


def test_a_fault_in_sending_does_not_pass_for_delivery(folder, options, monkeypatch, tmp_path):
    monkeypatch.setattr("facesift.jobs.webhooks.Receiver.send", lambda *_: 1 / 0)
    summary = facesift.screen(folder / "light-0.mp4", tmp_path, **options, notify_above=0.3)
    assert "division" in summary.notify_problem


def notifier_of(receiver, dest):
    """It only delivers what waits."""
    options = JobOptions(notify=receiver.url, notify_above=0.3)
    return Notifier(options, open_store(dest), [CARD], cases=None)


def test_a_job_that_is_stopped_leaves_its_backlog_in_the_outbox(
    folder, receiver, options, monkeypatch, tmp_path
):
    options |= {"notify_above": 0.3}
    receiver.status = lambda _row: 503
    facesift.screen(folder, tmp_path, **options)
    monkeypatch.setattr("facesift.jobs.notifications._GRACE_S", 0)
    notifier = notifier_of(receiver, tmp_path)
    # It answers only once the job is closing, so just those that were on their way can arrive.
    receiver.status = lambda _row: notifier._closing.wait(60) and 200
    with notifier.delivering(summary := facesift.Summary(output="", models=[]), None):
        pass
    assert (summary.notify_problem, receiver.names() < LIGHT) == ("out of time", True)
    assert os.listdir(tmp_path / "outbox")


def test_a_server_notifies_too(folder, receiver, brightness, tmp_path):
    with Served(tmp_path, brightness, "--notify", receiver.url, "--notify-above", 0.3) as server:
        server.http.post("/v1/check?name=a.mp4", content=(folder / "light-0.mp4").read_bytes())
        assert wait_for(receiver.names) == {"a.mp4"}


@pytest.mark.parametrize(
    ("changes", "secret", "phrase"),
    [
        ({}, "a2V5", "no threshold"),
        ({"notify_above": 0.5}, "", "FACESIFT_WEBHOOK_SECRET"),
        ({"notify": "example/hook"}, "a2V5", "https://"),
        ({"notify": "http://a..invalid/hook"}, "a2V5", "valid URL"),
        ({"notify": None, "notify_above": 0.5}, "a2V5", "needs --notify"),
    ],
)
def test_what_could_never_be_sent_is_refused_before_any_work(
    changes, secret, phrase, folder, options, monkeypatch, tmp_path
):
    monkeypatch.setenv("FACESIFT_WEBHOOK_SECRET", secret)
    with pytest.raises(facesift.FacesiftError, match=phrase):
        facesift.screen(folder, tmp_path, **options | changes)
    assert not os.listdir(tmp_path)


def test_rows_left_for_a_mistyped_url_are_reported_and_can_be_taken_over(
    folder, receiver, options, tmp_path
):
    video, options = folder / "light-0.mp4", options | {"notify_above": 0.3}
    with Receiver() as mistyped:
        mistyped.status = lambda _row: 404
        facesift.screen(video, tmp_path, **options | {"notify": mistyped.url})
    words = ["screen", video, "-o", tmp_path, "--model", options["model"], "--frames", 2]
    words += ["--notify", receiver.url, "--notify-above", 0.3]
    told = run(*words)
    assert (told.returncode, "--notify-take-over" in told.stderr, receiver.tried) == (1, True, [])
    assert run(*words, "--notify-take-over").returncode == 0
    assert (receiver.names(), os.listdir(tmp_path / "outbox")) == ({video.name}, [])


def test_a_second_model_with_no_threshold_stops_no_alert(folder, receiver, options, tmp_path):
    weights = json.loads((options["model"] / "model.json").read_text())["sha256"]
    reals = {f"/real/{number}.mp4": 0.2 + number / 1000 for number in range(40)}
    write_scores(tmp_path / "out", reals, sha256=weights, frames=2)
    labels = write_labels(tmp_path / "labels.csv", [(uri, "real") for uri in reals])
    in_process("calibrate", tmp_path / "out", "--labels", labels, "--fpr", 0.1)
    options["model"] = [options["model"], write_bundle(tmp_path / "shadow", divisor=300.0)]
    facesift.screen(folder / "light-0.mp4", tmp_path / "out", **options)
    assert [json.loads(body)["data"]["model_hash"] for _, body in receiver.taken] == [weights]


ROW = dict.fromkeys(["uri", "version", "model_hash", "settings_id", "committed_at", "flagged"], "x")


def test_a_receiver_that_trickles_its_answer_runs_out_of_time(monkeypatch):
    usual_s = webhooks._TIMEOUT_S
    monkeypatch.setattr(webhooks, "_TIMEOUT_S", 0.5)

    def trickle():
        with suppress(OSError), listener.accept()[0] as line:
            line.sendall(b"HTTP/1.1 200 OK\r\nSlow: ")
            wait_for(lambda: not line.send(b"a"), 30)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        problem = webhooks.Receiver(f"http://127.0.0.1:{listener.getsockname()[1]}").send(ROW)
    assert problem == "it gave no answer in 0.5 s"
    assert 15 <= usual_s <= 30  # as Standard Webhooks advises


@pytest.mark.parametrize(
    ("status", "retry_after", "tries"),
    [
        (410, "", 1),
        (429, "600", 1),
        (503, "Fri, 31 Dec 2100 23:59:59 GMT", 1),
        (503, "Fri, 31 Dec 1999 23:59:59 GMT", 2),
        (503, "soon", 2),
    ],
)
def test_a_receiver_that_asks_to_be_left_alone_is(status, retry_after, tries, receiver):
    receiver.status, receiver.headers = lambda _row: status, {"Retry-After": retry_after}
    sender = webhooks.Receiver(receiver.url)
    assert all(str(status) in sender.send(ROW) for _ in range(2))
    assert len(receiver.tried) == tries


def test_a_batch_waits_out_a_short_retry_after(folder, receiver, options, tmp_path):
    options |= {"notify_above": 0.3}
    receiver.status = lambda _row: 503
    facesift.screen(folder / "light-0.mp4", tmp_path, **options)
    receiver.tried.clear()
    receiver.status = lambda _row: 429 if len(receiver.tried) == 1 else 200
    receiver.headers = {"Retry-After": "1"}
    notifier = notifier_of(receiver, tmp_path)
    with notifier.delivering(summary := facesift.Summary(output="", models=[]), Interrupts()):
        wait_for(lambda: receiver.tried)
    assert (summary.notify_problem, len(receiver.tried)) == (None, 2)


def test_sigterm_ends_a_batch_that_only_waits_for_its_receiver(
    folder, receiver, options, monkeypatch, tmp_path
):
    options |= {"notify_above": 0.3}
    monkeypatch.setattr("facesift.jobs.notifications._GRACE_S", 0)
    receiver.status = lambda _row: 503
    facesift.screen(folder, tmp_path, **options)
    notifiers, delivering = [], Notifier.delivering
    monkeypatch.setattr(
        Notifier,
        "delivering",
        lambda own, *a, **k: notifiers.append(own) or delivering(own, *a, **k),
    )

    def answer_once_it_is_stopped(_row):
        notifiers[0]._closing.wait(60)
        os.kill(os.getpid(), signal.SIGTERM)
        wait_for(lambda: notifiers[0]._give_up_at < math.inf, 20)
        return 200

    receiver.status = answer_once_it_is_stopped
    previous = signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        summary = facesift.screen(folder, tmp_path, **options)
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert (summary.notify_problem, receiver.names() < LIGHT) == ("out of time", True)
