"""Real commands, with SeaweedFS and a real Ray cluster, while things are killed."""

import json
import os
import random
import shlex
import signal
import subprocess
import threading
import time
from contextlib import suppress
from urllib.request import urlopen

import psutil
import pytest

import facesift
from facesift.jobs.options import JobOptions
from tests.support.aws import Proxy, Queue
from tests.support.commands import BIN, assert_one_line_error, free_ports, run, running, wait_for
from tests.support.services import assert_scored_once, every_row


@pytest.fixture
def upload(s3_server, bucket, clip):
    """Returns the event."""
    return lambda key: s3_server.upload(bucket, key, clip.read_bytes())


@pytest.fixture
def dest(bucket):
    return f"s3://{bucket}/out"


@pytest.fixture
def uris(upload, bucket):
    keys = [f"in/{number:02}.mp4" for number in range(16)]
    for key in keys:
        upload(key)
    return [f"s3://{bucket}/{key}" for key in keys]


@pytest.fixture
def screen(quick_job, bucket, dest):
    def start(*more, **variables):
        words, options = quick_job("screen", f"s3://{bucket}/in", "-o", dest, *more, **variables)
        return running(*words, **options)

    return start


@pytest.fixture
def watch(quick_job, dest):
    def start(queue, *more, **variables):
        words, options = quick_job("watch", queue.url, "-o", dest, *more, **variables)
        return running(*words, **options)

    return start


class Gate:
    """Holds up the requests that match, until it is opened."""

    def __init__(self, proxy, matches):
        self.held, self._open = [], threading.Event()

        def fault(action, path):
            if matches(action, path) and not self._open.is_set():
                self.held.append(path)
                self._open.wait(120)
                return 503, "SlowDown"  # so that a dead client's request is never carried out
            return None

        proxy.fault = fault

    def reached(self, times=1):
        wait_for(lambda: len(self.held) >= times)

    def open(self):
        self._open.set()


def succeeds(process):
    output, errors = process.communicate(timeout=180)
    assert process.returncode == 0, errors
    return output, errors


def is_commit(action, path):
    return action == "PUT" and "/videos/2" in path


def test_a_driver_killed_at_any_moment_leaves_one_row_each(screen, proxy, uris, dest):
    chance, reads = random.Random(5), []

    def kill_at_the_last_read(_action, path):
        if path.endswith(".mp4"):
            time.sleep(0.9)  # so that the job lasts several commits
            if reads and reads.pop():
                job.kill()

    proxy.fault = kill_at_the_last_read
    for _ in range(2):
        reads[:] = [True] + [False] * chance.randint(3, 7)
        with screen("--workers", 2) as job:
            assert job.wait() == -signal.SIGKILL
    gate = Gate(proxy, is_commit)
    with screen("--workers", 2):
        gate.reached()  # its faces are written, and its rows are not
    gate.open()
    assert len(every_row(dest)) < len(uris)
    with screen("--workers", 2) as job:
        succeeds(job)
    assert_scored_once(dest, uris)


def test_a_killed_actor_and_a_restart_of_s3_blame_no_video(
    screen, proxy, s3_server, cluster, uris, dest
):
    gate = Gate(proxy, lambda _, path: path.endswith("03.mp4"))
    with screen("--workers", 1, "--ray", cluster.address) as job:
        gate.reached()
        (worker,) = cluster.nodes[0].busy_workers()
        worker.kill()
        gate.reached(times=2)
        s3_server.kill()
        gate.open()
        wait_for(lambda: proxy.failures)
        s3_server.start()
        succeeds(job)
    assert_scored_once(dest, uris)


def test_the_pool_grows_onto_a_new_node_and_survives_its_loss(screen, proxy, cluster, uris, dest):
    gate, port = Gate(proxy, lambda _, path: path.endswith(".mp4")), free_ports()
    with screen("--metrics-port", port, "--workers", 3, "--ray", cluster.address) as job:
        gate.reached(times=2)
        node = cluster.add_node(1)
        wait_for(node.busy_workers)
        node.kill()
        wait_for(lambda: metrics(port)['facesift_retries_total{cause="node"}'] == 1)
        assert metrics(port)['facesift_retries_total{cause="worker"}'] == 0
        gate.open()
        succeeds(job)
    assert_scored_once(dest, uris)


def test_two_jobs_on_one_output_leave_one_current_row_each(screen, uris, dest):
    with screen("--workers", 1) as first, screen("--workers", 1) as second:
        succeeds(first), succeeds(second)
    current = facesift.read_results(dest)
    assert sorted(current["uri"].to_pylist()) == uris
    assert facesift.read_faces(dest).num_rows == sum(current["faces_scored"].to_pylist()) > 0


def test_a_full_disk_stops_the_job_and_a_rerun_finishes(quick_job, bucket, uris, tmp_path):
    (tmp_path / "disk").mkdir()
    words, options = quick_job("screen", f"s3://{bucket}/in", "-o", "disk/out", "--workers", 2)
    job = shlex.join(map(str, [BIN / "facesift", *words]))
    script = f"""
        mount -t tmpfs -o size=12k none disk
        {job} 2> errors && exit 1
        mount -o remount,size=4m disk
        {job} && cp -r disk/out out
    """
    subprocess.run(["unshare", "-rm", "sh", "-ec", script], cwd=tmp_path, check=True, **options)
    assert "No space left" in (tmp_path / "errors").read_text().splitlines()[-1]
    assert_scored_once(tmp_path / "out", uris)


def test_workers_need_no_disk_for_the_model_but_must_see_the_videos(
    quick_job, cluster, bucket, upload, brightness, clip, tmp_path
):
    upload("a.mp4")
    (tmp_path / "mine").mkdir()
    words, options = quick_job("screen", "-o", "out", "--ray", cluster.address)
    job = shlex.join(map(str, [BIN / "facesift", *words])).replace(str(brightness), "mine/model")
    # What is mounted here exists for the driver alone.
    script = f"""
        mount -t tmpfs none mine && cp -r {brightness} mine/model && cp {clip} mine/
        {job} s3://{bucket}/a.mp4 2> /dev/null
        {job} mine
    """
    command = ["unshare", "-rm", "sh", "-ec", script]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
    assert finished.returncode == 1
    assert "workers cannot see" in finished.stderr.splitlines()[-1]
    assert_scored_once(tmp_path / "out", [f"s3://{bucket}/a.mp4"])


@pytest.mark.parametrize(
    ("address", "phrase"), [("127.0.0.1:9", "No Ray cluster"), ("ray://head:10001", "job submit")]
)
def test_a_wrong_cluster_address_is_one_line(address, phrase, clip, tmp_path):
    finished = run("screen", clip, "-o", tmp_path, "--ray", address)
    assert_one_line_error(finished, phrase)


def test_a_ray_job_uses_its_cluster_and_a_shells_ray_address_does_not(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:6379")
    assert JobOptions().cluster is None
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    assert (JobOptions().cluster, JobOptions(ray="local").cluster) == ("auto", None)


def metrics(port):
    with urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
        lines = [line.rpartition(" ") for line in answer.read().decode().splitlines()]
    return {name: float(value) for name, _, value in lines if not name.startswith("#")}


def test_a_watcher_screens_each_upload_once_and_leaves_the_bad_messages(
    watch, screen, upload, s3_server, moto, proxy, bucket, dest
):
    queue, port = Queue(moto, receives=1), free_ports()
    listed = upload("in/listed a+b%20顔.mp4")
    forbidden, gone = upload("forbidden.mp4"), upload("gone.mp4")
    s3_server.s3.delete_object(Bucket=bucket, Key="gone.mp4")
    stale, fresh = s3_server.upload(bucket, "new a+b%20顔.mp4", b"old"), upload("new a+b%20顔.mp4")
    harmless = [
        s3_server.upload(bucket, "notes.txt", b""),
        s3_server.upload(bucket, "out/videos/_facesift", b""),
        json.dumps({"Event": "s3:TestEvent"}),
    ]
    proxy.fault = lambda _, path: (403, "AccessDenied") if "forbidden" in path else None
    with watch(queue, "--metrics-port", port, "--log-format", "json", "--workers", 1) as watcher:
        with screen() as batch:
            succeeds(batch)
        queue.send(listed, fresh, stale, fresh, gone, forbidden, "{not json", *harmless)
        wait_for(lambda: len(queue.peek(dead=True)) == 2 and queue.counts() == (0, 0))
        with urlopen(f"http://127.0.0.1:{port}/healthz") as health:
            assert health.status == 200
        listeners = psutil.Process(watcher.pid).net_connections()
        assert {each.laddr.ip for each in listeners if each.laddr.port == port} == {"127.0.0.1"}
        counted = metrics(port)
        watcher.terminate()
        output, errors = succeeds(watcher)
    assert sorted(queue.peek(dead=True)) == sorted([forbidden, "{not json"])
    rows = sorted((os.path.basename(row["uri"]), row["status"]) for row in every_row(dest))
    assert rows == [
        ("forbidden.mp4", "unavailable"),
        ("gone.mp4", "unavailable"),
        ("listed a+b%20顔.mp4", "scored"),
        ("new a+b%20顔.mp4", "scored"),
    ]
    assert counted['facesift_videos_total{model="brightness",status="scored"}'] == 1
    assert counted["facesift_files_passed_over_total"] == 1
    assert counted['facesift_stage_seconds_total{stage="decode"}'] > 0
    logged = [json.loads(line) for line in errors.splitlines()]
    assert [each["status"] for each in logged if "new a" in each.get("uri", "")] == ["scored"]
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in output + errors


def test_a_watcher_killed_before_or_after_its_commit_loses_and_repeats_nothing(
    watch, upload, moto, proxy, bucket, dest
):
    queue = Queue(moto)
    queue.send(upload("a.mp4"))
    commit = Gate(proxy, is_commit)
    with watch(queue):
        commit.reached()
    commit.open()
    assert (every_row(dest), sum(queue.counts())) == ([], 1)
    with Proxy(moto) as sqs:
        deletion = Gate(sqs, lambda action, _: action == "DeleteMessageBatch")
        with watch(queue, AWS_ENDPOINT_URL_SQS=sqs.url):
            deletion.reached()
        deletion.open()
    assert (len(every_row(dest)), sum(queue.counts())) == (1, 1)
    with watch(queue):
        wait_for(lambda: queue.counts() == (0, 0))
    assert_scored_once(dest, [f"s3://{bucket}/a.mp4"])


def test_long_work_keeps_its_message_and_sigterm_drains(watch, upload, moto, proxy, bucket, dest):
    queue = Queue(moto)
    queue.send(upload("a.mp4"))
    gate = Gate(proxy, lambda action, path: action == "GET" and path.endswith(".mp4"))
    with watch(queue, "--workers", 1) as watcher:
        gate.reached()
        queue.send(waiting := upload("b.mp4"))
        wait_for(lambda: queue.counts() == (0, 2))
        for _ in range(14):  # longer than the queue's visibility timeout
            assert queue.peek() == []
            time.sleep(0.5)
        watcher.send_signal(signal.SIGTERM)
        wait_for(lambda: "finishing" in watcher.stderr.readline())
        gate.open()
        succeeds(watcher)
    assert queue.peek() == [waiting]
    assert_scored_once(dest, [f"s3://{bucket}/a.mp4"])


def test_a_watcher_whose_workers_all_crash_loses_no_upload(
    watch, upload, moto, proxy, bucket, dest
):
    queue, keys = Queue(moto), [f"{number:03}.mp4" for number in range(100)]
    queue.send(upload(keys[0]))

    def kill_the_reader(action, path):
        if action == "GET" and path.endswith(".mp4"):
            for worker in psutil.Process(watcher.pid).children():
                with suppress(psutil.NoSuchProcess):
                    worker.kill()

    with watch(queue, "--workers", 2) as watcher:
        wait_for(lambda: queue.counts() == (0, 0))
        proxy.fault = kill_the_reader
        queue.send(*map(upload, keys[1:]))
        assert "No video was blamed" in watcher.communicate(timeout=180)[1]
    assert (watcher.returncode, len(every_row(dest)), sum(queue.counts())) == (1, 1, 99)
    proxy.fault = lambda *_: None
    with watch(queue, "--workers", 2):
        wait_for(lambda: queue.counts() == (0, 0))
    assert_scored_once(dest, [f"s3://{bucket}/{key}" for key in keys])
