"""A bucket that refuses whoever does not agree to pay."""

import pytest

from tests.support.aws import Queue
from tests.support.clips import write_clip
from tests.support.commands import assert_one_line_error, run, running, wait_for
from tests.support.portraits import portrait
from tests.support.services import assert_scored_once


@pytest.fixture
def theirs(s3_server, proxy):
    name = s3_server.new_bucket()
    proxy.requester_pays.add(name)
    return name


def test_nobody_pays_unasked(theirs, tmp_path):
    refused = run("screen", f"s3://{theirs}/", "-o", tmp_path)
    assert_one_line_error(refused, "AccessDenied", "--requester-pays")


def test_screen_and_report_pay_when_asked(theirs, quick_job, s3_server, clip, tmp_path):
    other = write_clip(tmp_path / "b.mp4", [portrait()] * 2)  # a copy would be shown once
    for key, path in {"in/a.mp4": clip, "b.mp4": other}.items():
        s3_server.upload(theirs, key, path.read_bytes())
    inputs, dest = [f"s3://{theirs}/in", f"s3://{theirs}/b.mp4"], tmp_path / "out"
    words, options = quick_job("screen", *inputs, "-o", dest, "--workers", 1, "--requester-pays")
    screened = run(*words, **options)
    assert screened.returncode == 0, screened.stderr
    assert_scored_once(dest, [f"s3://{theirs}/in/a.mp4", inputs[1]])
    report = ["report", dest, "-o", tmp_path / "report.html"]
    assert "faces from" not in run(*report).stdout
    assert "faces from 2 videos" in run(*report, "--requester-pays").stdout


def test_a_watcher_pays_when_asked(theirs, quick_job, s3_server, moto, clip, tmp_path):
    queue = Queue(moto, receives=1)
    queue.send(s3_server.upload(theirs, "a.mp4", clip.read_bytes()))
    words, options = quick_job("watch", queue.url, "-o", tmp_path, "--requester-pays")
    with running(*words, **options) as watcher:
        wait_for(lambda: watcher.poll() is not None or queue.counts() == (0, 0))
    assert_scored_once(tmp_path, [f"s3://{theirs}/a.mp4"])
    assert queue.peek(dead=True) == []
