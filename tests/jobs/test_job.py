"""`facesift.screen()`, on real worker processes."""

import os
import shutil

import pytest

import facesift
from facesift.inference.bundle import load_bundle
from facesift.jobs import job, workers
from facesift.results.writer import prepare_output
from facesift.storage.store import open_store
from facesift.storage.uris import uri_to_path
from tests.support.bundles import write_bundle
from tests.support.clips import write_clip
from tests.support.clock import TIMEOUT_S
from tests.support.portraits import portrait, scene


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def screen(folder, tmp_path, brightness):
    def run(**options):
        options = {"model": brightness, "frames": 2, "workers": 1} | options
        return facesift.screen(folder, tmp_path / "out", **options)

    return run


def test_a_rerun_screens_only_what_is_new_or_changed(screen, folder, clip, brightness, tmp_path):
    for name in ("a.mp4", "b.mp4"):
        shutil.copy(clip, folder / name)
    assert screen().screened == 2
    again = screen()
    assert (again.screened, again.skipped, again.models[0].top[0].copies) == (0, 2, 2)

    write_clip(folder / "b.mp4", [scene(320, 240)])
    shutil.copy(clip, folder / "c.mp4")
    changed = screen()
    assert (changed.screened, changed.skipped) == (2, 1)
    assert changed.models[0].counts == {"scored": 2, "no_face": 1}
    assert facesift.read_faces(changed.output).num_rows == 4

    assert screen(frames=3).screened == 3
    halved = write_bundle(tmp_path / "halved", divisor=510.0)
    both = screen(model=[brightness, halved])
    assert both.models[1].top[0].score == pytest.approx(both.models[0].top[0].score / 2)
    assert facesift.read_results(both.output).num_rows == 9


def test_any_legal_name_works(screen, folder, clip):
    names = [
        b"12:30 call.mp4",
        b"-x %d #1?.mp4",
        b"two\nlines",
        b"caf\xe9.mp4",
        "顔 é.MP4".encode(),
    ]
    for name in names:
        shutil.copy(clip, folder / os.fsdecode(name))
    rows = facesift.read_results(screen().output).to_pylist()
    assert {row["status"] for row in rows} == {"scored"}
    assert {os.fsencode(os.path.basename(uri_to_path(row["uri"]))) for row in rows} == set(names)


def test_an_unavailable_video_is_never_done(screen, folder, clip, tmp_path):
    (folder / "a.mp4").symlink_to(tmp_path / "later.mp4")
    for _ in range(2):
        summary = screen()
        assert (summary.screened, summary.complete) == (1, False)
    shutil.copy(clip, tmp_path / "later.mp4")
    assert screen().complete
    assert facesift.read_results(summary.output)["status"].to_pylist() == ["scored"]


def test_a_long_run_of_failures_stops_the_job_but_not_for_ever(screen, folder, clip, monkeypatch):
    monkeypatch.setattr(job, "_LONGEST_FAILURE_RUN", 4)
    for number in range(6):
        (folder / f"{number}.mp4").symlink_to(f"gone-{number}.mp4")
    shutil.copy(clip, folder / "z.mp4")
    with pytest.raises(facesift.FacesiftError, match="4 videos in a row"):
        screen()
    assert screen().models[0].counts == {"unavailable": 6, "scored": 1}


def make_crasher(*_, **__):
    return lambda _task: os._exit(1)


def test_crashes_that_stop_the_job_get_no_row(screen, folder, clip, monkeypatch, tmp_path):
    for name in ("a.mp4", "b.mp4"):
        shutil.copy(clip, folder / name)
    with monkeypatch.context() as broken:
        broken.setattr(workers, "TaskHandler", make_crasher)
        with pytest.raises(facesift.FacesiftError, match="No video was blamed"):
            screen()
    assert facesift.read_results(tmp_path / "out").num_rows == 0
    assert screen().models[0].counts == {"scored": 2}


def outcomes(summary):
    rows = facesift.read_results(summary.output).to_pylist()
    return {(os.path.basename(row["uri"]), row["model"]): row["cause"] for row in rows}


def test_a_score_that_is_not_finite_costs_one_row(screen, folder, clip, brightness, tmp_path):
    shutil.copy(clip, folder / "light.mp4")
    write_clip(folder / "dark.mp4", [portrait() // 3] * 2)
    picky = write_bundle(tmp_path / "picky", then="room = Sub (quarter, plain) score = Sqrt (room)")
    assert outcomes(screen(model=[picky, brightness])) == {
        ("light.mp4", "picky"): "model_failed",
        ("light.mp4", "brightness"): None,
        ("dark.mp4", "picky"): None,
        ("dark.mp4", "brightness"): None,
    }
    assert screen(model=[picky, brightness]).skipped == 2


def test_a_slow_model_does_not_cost_a_fast_one_its_score(
    screen, folder, clip, brightness, clock, tmp_path
):
    shutil.copy(clip, folder / "a.mp4")
    # On any face, but not on the blank that it is opened with, it loops for hours.
    slow = write_bundle(
        tmp_path / "slow",
        then="""
            many = Constant <value_float = 1e12> ()
            wanted = Mul (plain, many)
            most = ReduceMax <keepdims = 0> (wanted)
            turns = Cast <to = 7> (most)
            score = Loop (turns, , plain) <body = again (int64 turn, bool on, float[N, 1] given)
                => (bool still, float[N, 1] kept) { still = Identity (on) kept = Abs (given) }>
        """,
    )
    clock.slow = load_bundle(slow).card.sha256
    assert outcomes(screen(model=[slow, brightness], timeout=TIMEOUT_S)) == {
        ("a.mp4", "slow"): "model_too_slow",
        ("a.mp4", "brightness"): None,
    }


def test_an_output_among_the_inputs_is_passed_over(folder, clip, brightness, screen):
    shutil.copy(clip, folder)
    prepare_output(open_store(folder / "earlier"))
    assert screen().models[0].counts == {"scored": 1}


def test_a_video_that_timed_out_is_tried_again_with_more_time(screen, folder):
    write_clip(folder / "a.mp4", size=(1280, 960))
    summary = screen(frames=50, timeout=0.01)
    (row,) = facesift.read_results(summary.output).to_pylist()
    assert (row["status"], row["score"]) == ("timeout", None)
    assert screen(frames=50).models[0].counts == {"scored": 1}


def test_a_model_that_does_not_run_blames_no_video(screen, folder, clip, tmp_path):
    shutil.copy(clip, folder)
    with pytest.raises(facesift.FacesiftError, match="does not run"):
        screen(model=write_bundle(tmp_path / "bad", input_name="images"))
    assert facesift.read_results(tmp_path / "out").num_rows == 0


def test_a_model_of_another_crop_runs_when_allowed(screen, folder, clip, tmp_path):
    shutil.copy(clip, folder)
    other = write_bundle(tmp_path / "other", crop={"kind": "still"})
    assert screen(model=other, allow_other_crop=True).models[0].counts == {"scored": 1}
