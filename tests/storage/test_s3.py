"""S3 in and out, on SeaweedFS."""

import os
import random
from collections import Counter
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as some
from urllib3.exceptions import SSLError

import facesift
from facesift.core.errors import ChangedError
from facesift.core.records import Video
from facesift.core.retry import Retry
from facesift.sources.listing import Listing
from facesift.storage import s3_file
from facesift.storage.aws import AwsService
from facesift.storage.inputs import open_input
from facesift.storage.s3 import S3
from tests.support.aws import CUT
from tests.support.clips import write_clip
from tests.support.clock import TIMEOUT_S
from tests.support.commands import assert_one_line_error, run
from tests.support.portraits import scene
from tests.support.services import assert_scored_once, every_row

AWKWARD = ["a b.mp4", "a+b.mp4", "100%.MP4", "a%20b.mp4", "顔/é?#.mp4", "no extension"]


@pytest.fixture
def screen(bucket, brightness):
    def run_job(inputs=None, **options):
        options = {"model": brightness, "frames": 2, "workers": 1} | options
        inputs = f"s3://{bucket}/in" if inputs is None else inputs
        return facesift.screen(inputs, f"s3://{bucket}/out", **options)

    return run_job


@pytest.fixture
def put(s3_server, bucket, clip):
    def put_all(*keys, data=None):
        for key in keys:
            s3_server.upload(bucket, key, clip.read_bytes() if data is None else data)
        return [f"s3://{bucket}/{key}" for key in keys]

    return put_all


def causes(summary):
    rows = facesift.read_results(summary.output).to_pylist()
    return {os.path.basename(row["uri"]): (row["status"], row["detail"]) for row in rows}


def test_a_bucket_is_screened_into_itself_once(screen, put, bucket, clip, brightness, tmp_path):
    uris = put(*(f"in/{key}" for key in AWKWARD[1:]), "out/models/a b.mp4")
    put("notes.txt", "folder/", data=b"")
    first = screen(f"s3://{bucket}")
    assert (first.screened, first.passed_over, first.complete) == (6, {".txt": 1}, True)
    again = screen([f"s3://{bucket}/", f"s3://{bucket}/in", uris[0]])
    assert (again.screened, again.skipped) == (0, 6)
    assert_scored_once(first.output, uris)
    local = facesift.screen(clip, tmp_path, model=brightness, frames=2, workers=1)
    assert {video.score for video in first.models[0].top} == {local.models[0].top[0].score}


def test_a_prefix_means_a_folder_an_object_or_the_start_of_names(put, bucket):
    put("2024/a.mp4", "2024-private/b.mp4", "talk.bin", "talk.bin.mp4")

    def keys(prefix):
        videos = Listing([f"s3://{bucket}/{prefix}"], [], S3(Retry()))
        return [video.uri.split("/", 3)[3] for video in videos]

    assert keys("2024") == keys("2024/") == ["2024/a.mp4"]
    assert keys("talk.bin") == ["talk.bin"]
    assert sorted(keys("20")) == ["2024-private/b.mp4", "2024/a.mp4"]


def test_a_listing_streams_and_goes_on_from_the_page_that_failed(put, bucket, proxy, monkeypatch):
    uris = put(*(f"{number}.mp4" for number in range(6)), data=b"x")
    pages = S3.pages
    monkeypatch.setattr(S3, "pages", lambda *given, **more: pages(*given, **{"MaxKeys": 2} | more))
    videos = iter(Listing([f"s3://{bucket}/"], [], S3(Retry())))
    proxy.answered.clear()
    first = list(islice(videos, 2))
    assert len(proxy.answered) == 1
    faults = [(503, "SlowDown"), CUT]
    proxy.fault = lambda *_: faults.pop() if faults else None
    assert [video.uri for video in [*first, *videos]] == uris


def test_what_cannot_be_read_is_unavailable_until_it_can(screen, put, proxy, bucket, tmp_path):
    uris = put("in/fine.mp4", "in/archived.mp4", "in/forbidden.mp4") + put("in/empty.mp4", data=b"")
    (tmp_path / "list.txt").write_text("\n".join([*uris, f"s3://{bucket}/in/deleted.mp4"]))
    refusals = {"archived.mp4": (403, "InvalidObjectState"), "forbidden.mp4": (403, "AccessDenied")}
    proxy.fault = lambda _, path: refusals.get(os.path.basename(path))
    summary = screen([], list_file=tmp_path / "list.txt")
    found = causes(summary)
    assert not summary.complete
    assert (found["fine.mp4"][0], found["empty.mp4"][0]) == ("scored", "unreadable")
    for name, word in [
        ("archived", "Glacier"),
        ("forbidden", "AccessDenied"),
        ("deleted", "exist"),
    ]:
        assert found[f"{name}.mp4"][0] == "unavailable"
        assert word in found[f"{name}.mp4"][1]
    refusals.clear()
    put("in/deleted.mp4")
    assert screen().models[0].counts == {"scored": 4, "unreadable": 1}


def test_archived_objects_do_not_stop_the_job_and_deletion_keeps_a_score(
    screen, put, proxy, s3_server, bucket, tmp_path, monkeypatch
):
    monkeypatch.setattr("facesift.jobs.job._LONGEST_FAILURE_RUN", 2)
    *_, uri = put("in/old-1.mp4", "in/old-2.mp4", "in/old-3.mp4", "in/z.mp4")
    proxy.fault = lambda _, path: (403, "InvalidObjectState") if "/old-" in path else None
    assert screen().models[0].counts == {"unavailable": 3, "scored": 1}
    s3_server.s3.delete_object(Bucket=bucket, Key="in/z.mp4")
    (tmp_path / "list").write_text(uri)
    summary = screen([], list_file=tmp_path / "list")
    assert (summary.complete, causes(summary)["z.mp4"]) == (False, ("scored", None))


def test_a_tls_error_in_a_body_is_retried():
    errors = [SSLError("bad record mac")]

    def read(_client):
        if errors:
            raise errors.pop()
        return "whole"

    assert AwsService("S3", Retry()).call(read, "s3://b") == "whole"


def test_passing_faults_blame_no_video_and_cost_no_deadline(screen, put, proxy, clock):
    stall = "stall"
    faults = {
        "cut.mp4": [CUT, CUT],
        "throttled.mp4": [(503, "SlowDown"), (500, "InternalError")],
        "expired.mp4": [(400, "ExpiredToken"), (403, "InvalidAccessKeyId")],
        "slow.mp4": [stall],
    }
    uris = put(*(f"in/{name}" for name in faults))

    def fault(_action, path):
        waiting = faults.get(os.path.basename(path))
        chosen = waiting.pop() if waiting else None
        return clock.pass_the_deadline() if chosen == stall else chosen

    proxy.fault = fault
    assert_scored_once(screen(timeout=TIMEOUT_S).output, uris)
    assert not any(faults.values())
    reads = Counter(os.path.basename(path) for _, path, _ in proxy.answered)
    assert reads["slow.mp4"] == 1


def test_credentials_that_stay_expired_stop_the_job_with_no_row(screen, put, proxy, bucket):
    put("in/a.mp4")
    proxy.fault = lambda _, path: (400, "ExpiredToken") if path.endswith("a.mp4") else None
    with pytest.raises(facesift.FacesiftError, match="credentials are wrong or have expired"):
        screen(patience=1)
    assert every_row(f"s3://{bucket}/out") == []


def test_an_object_replaced_since_the_listing_is_screened_as_it_is_now(
    screen, put, proxy, tmp_path
):
    (uri,) = put("in/a.mp4")
    newer = [write_clip(tmp_path / "b.mp4", [scene(320, 240)]).read_bytes()]

    def replace_before_the_first_read(_action, path):
        if path.endswith("a.mp4") and newer:
            put("in/a.mp4", data=newer.pop())

    proxy.fault = replace_before_the_first_read
    (row,) = every_row(screen().output)
    assert (row["status"], row["version"]) == ("no_face", S3(Retry()).version(uri))


def test_failed_rows_are_tried_again_only_when_asked(screen, put):
    put("in/a.mp4")
    put("in/b.mp4", data=b"rubbish")
    assert [screen(retry_failed=retry).screened for retry in (False, False, True)] == [2, 0, 1]


def test_ranges_read_as_a_file_does_and_only_of_one_version(put, proxy, monkeypatch):
    for name, value in {"_BLOCK": 1000, "_WHOLE_BYTES": 4000, "_KEPT_BLOCKS": 70}.items():
        monkeypatch.setattr(s3_file, name, value)
    data, s3 = random.Random(0).randbytes(300_500), S3(Retry())
    (uri,) = put("big", data=data)
    video = Video(uri, s3.version(uri))

    @given(some.lists(some.tuples(some.integers(0, 310_000), some.integers(0, 9000)), max_size=3))
    def reads_match(reads):
        with open_input(video, s3) as file:
            for place, count in reads:
                file.seek(place)
                assert file.read(count) == data[place : place + count]

    reads_match()
    proxy.answered.clear()
    with open_input(video, s3) as file:
        assert file.seek(-10, os.SEEK_END) == len(data) - 10
        assert file.read() == data[-10:]
        assert [size for *_, size in proxy.answered] == [500]
        file.seek(0)
        assert file.read() == data
        assert len(proxy.answered) < 20
        put("big", data=data[::-1])
        file.seek(0)
        with pytest.raises(ChangedError):
            file.read(1)


def test_no_access_is_one_clear_line_before_any_work(s3_server, put, bucket):
    put("in/a.mp4")
    words = ["screen", f"s3://{bucket}/in/", "--output", f"s3://{bucket}/out", "--patience", 1]
    cases = {
        "s3:ListBucket": (["s3:ListBucket"], bucket),
        "Cannot write to": (["s3:PutObject"], f"{bucket}/*"),
        "credentials are wrong": {"AWS_SECRET_ACCESS_KEY": "not-the-secret"},
        "Unable to locate credentials": {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""},
    }
    for phrase, case in cases.items():
        variables = s3_server.credentials_denied(*case) if isinstance(case, tuple) else case
        finished = run(*words, env=os.environ | variables)
        assert_one_line_error(finished, phrase)
        assert not any(secret in finished.stderr for secret in filter(None, variables.values()))


def test_a_private_rays_workers_use_the_users_profile(s3_server, put, bucket, brightness, tmp_path):
    put("in/open.mp4", "in/secret.mp4")
    keys = s3_server.credentials_denied(["s3:GetObject"], f"{bucket}/in/secret.mp4")
    (tmp_path / ".aws").mkdir()
    lines = ["[team]", *(f"{name.lower()} = {value}" for name, value in keys.items())]
    (tmp_path / ".aws/credentials").write_text("\n".join(lines))
    unset = {*keys, "AWS_SHARED_CREDENTIALS_FILE"}
    variables = {name: value for name, value in os.environ.items() if name not in unset}
    variables |= {"HOME": str(tmp_path), "AWS_PROFILE": "team"}
    words = ["screen", f"s3://{bucket}/in", "-o", tmp_path / "out", "--model", brightness]
    finished = run(*words, "--frames", 2, "--workers", 1, env=variables)
    assert finished.returncode == 1
    assert "1 scored, 1 unavailable" in finished.stdout
