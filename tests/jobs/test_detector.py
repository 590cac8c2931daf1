"""`facesift.Detector` and `facesift check`."""

import asyncio
import gc
import io
import json
import os
import pickle
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import facesift
from facesift.jobs import workers
from facesift.jobs.handler import TaskHandler
from tests.support.bundles import write_bundle, write_embedding_bundle
from tests.support.clips import write_clip
from tests.support.commands import BIN, assert_one_line_error, run, running, wait_for
from tests.support.portraits import portrait, scene

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def detector(brightness):
    with facesift.Detector(brightness, frames=2, workers=2) as running:
        yield running


def test_a_path_bytes_and_an_open_file_get_one_answer(detector, clip):
    stream = io.BytesIO(b"skipped" + clip.read_bytes())
    stream.seek(7)
    answers = [detector.check(each) for each in (clip, str(clip), clip.read_bytes(), stream)]
    answers.append(asyncio.run(detector.check_async(clip)))
    assert {(each.status, each.score, len(each.faces)) for each in answers} == {
        ("scored", answers[0].score, 2)
    }
    assert (answers[0].uri, answers[2].uri) == (str(clip), None)


def test_each_thread_gets_its_own_files_answer(detector, tmp_path):
    paths = [write_clip(tmp_path / f"{n}.mp4", [portrait() // 6 * n] * 2) for n in range(3, 7)]
    alone = [detector.check(path).score for path in paths]
    assert len(set(alone)) == 4
    with ThreadPoolExecutor(12) as threads:
        assert [each.score for each in threads.map(detector.check, paths * 3)] == alone * 3


def test_a_bad_file_is_an_answer_and_a_bad_call_an_error(detector, clip, tmp_path):
    assert detector.check(b"").cause == detector.check(b"text").cause == "undecodable"
    assert detector.check(tmp_path / "nothing.mp4").cause == "gone"
    with pytest.raises(facesift.FacesiftError, match="fetches no URL"):
        detector.check("http://127.0.0.1:9/a.mp4")
    with clip.open() as text, pytest.raises(facesift.FacesiftError, match="'rb'"):
        detector.check(text)


class Fragile(TaskHandler):
    def __call__(self, task):
        if "crash" in repr(task):
            os.abort()
        return super().__call__(task)


def test_a_crash_costs_one_answer_and_no_worker_outlives_its_detector(
    brightness, clip, monkeypatch
):
    monkeypatch.setattr(workers, "TaskHandler", Fragile)
    before = set(psutil.Process().children())
    detector = facesift.Detector(brightness, frames=2)
    assert (detector.check("crash.mp4").status, detector.check(clip).status) == (
        "crashed",
        "scored",
    )
    del detector
    gc.collect()
    wait_for(lambda: set(psutil.Process().children()) <= before)


def test_a_model_that_does_not_run_is_refused_at_once(tmp_path):
    with pytest.raises(facesift.FacesiftError, match="does not run"):
        facesift.Detector(write_bundle(tmp_path, input_name="images"))


def test_a_closed_detector_says_so(brightness, clip):
    with facesift.Detector(brightness) as detector:
        pass
    with pytest.raises(facesift.FacesiftError, match="closed"):
        detector.check(clip)


def test_check_answers_in_words():
    names = ["forged.mp4", "two-people.mkv", "no-face.mp4"]
    finished = run("check", *names, "--frames", 4, cwd=EXAMPLES)
    forged, two, faceless, _ = finished.stdout.split("\n\n")
    assert finished.returncode == 3
    assert "SUSPICIOUS. Signs of forgery in the face in the centre (0:00.0 to" in forged
    assert "(on the left, " in two
    assert "(on the right, " in two
    assert "CANNOT TELL. No face was found" in faceless


@pytest.mark.parametrize(("above", "code"), [(0.01, 4), (0.99, 0)])
def test_check_gives_rows_and_an_exit_code(above, code, detector, brightness, clip):
    words = ["--model", brightness, "--frames", 2, "--format", "json", "--above", above]
    with clip.open("rb") as piped:
        finished = run("check", clip, "-", *words, stdin=piped)
    rows = [(row["score"], row["flagged"]) for row in json.loads(finished.stdout)]
    assert (finished.returncode, rows) == (code, [(detector.check(clip).score, bool(code))] * 2)


def test_check_sends_a_folder_to_screen(tmp_path):
    assert_one_line_error(run("check", tmp_path), "facesift screen")


def test_check_reads_a_pipe_by_its_name(brightness, clip):
    words = ["/dev/stdin", "--model", brightness, "--frames", 2, "--format", "json"]
    with subprocess.Popen(["cat", clip], stdout=subprocess.PIPE) as cat:
        assert json.loads(run("check", *words, stdin=cat.stdout).stdout)[0]["status"] == "scored"


def test_ctrl_c_ends_a_check_that_waits_for_its_input(brightness, tmp_path):
    command = [BIN / "facesift", "check", "-", "--model", brightness]
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        env=variables,
        # A shell makes its background jobs, which these tests may be, ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(lambda: list(tmp_path.glob("facesift-*/*")))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not list(tmp_path.glob("facesift-*"))


@pytest.mark.parametrize(("last", "phrase"), [("-", "once"), ("http://127.0.0.1:9/a", "no URL")])
def test_check_refuses_a_bad_name_before_any_work(last, phrase):
    assert_one_line_error(run("check", "-", last, "--model", "absent"), phrase)


def test_an_answer_with_embeddings_pickles_and_compares(clip, tmp_path):
    with facesift.Detector(write_embedding_bundle(tmp_path), frames=2) as detector:
        answer = detector.check(clip)
    assert answer.embeddings
    assert pickle.loads(pickle.dumps(answer)) == answer


def test_no_room_for_the_copy_is_explained(detector, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(facesift.FacesiftError, match="TMPDIR"):
        detector.check(b"bytes")


def test_faces_that_are_too_small_can_be_flagged_but_never_cleared(brightness, tmp_path):
    small = write_clip(tmp_path / "small.mp4", [scene(320, 240, ("astronaut", 90, 60, 110))] * 2)
    words = ["--model", brightness, "--frames", 2]
    low, high = (run("check", small, *words, "--above", at, "--format", "json") for at in (1, 0))
    assert [(each.returncode, json.loads(each.stdout)[0]["flagged"]) for each in (low, high)] == [
        (3, None),
        (4, True),
    ]
    assert "clears nothing" in run("check", small, *words).stdout


@pytest.mark.parametrize("name", ["a\0b", "a\ud800", "s3://bucket/a\udcff"])
def test_a_name_that_no_file_can_have_is_a_clear_error(name, detector, clip, tmp_path):
    with pytest.raises(facesift.FacesiftError, match="No file can be named"):
        detector.check(name)
    with pytest.raises(facesift.FacesiftError, match="No file can be named"):
        facesift.screen(clip, name)
    with pytest.raises(facesift.FacesiftError, match="No file can be named"):
        facesift.screen(name, tmp_path)


def test_the_next_start_deletes_a_killed_hosts_copy_and_no_other(brightness, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    options = {"stdin": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with running("check", "-", "--model", brightness, **options) as host:
        (copy,) = wait_for(lambda: list(tmp_path.glob("facesift-*/*")))
        facesift.Detector(brightness).close()
        assert copy.exists()
        host.kill()
        host.wait()
    facesift.Detector(brightness).close()
    assert not list(tmp_path.glob("facesift-*"))
