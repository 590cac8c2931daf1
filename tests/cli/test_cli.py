"""The installed command, in its own process."""

import csv
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from facesift import read_results
from tests.support.commands import BIN, assert_one_line_error, run, wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_examples_with_the_shipped_model(tmp_path):
    # Nothing may be imported from the current folder, or written into the home.
    (tmp_path / "cv2.py").write_text("raise SystemExit")
    (tmp_path / "home").mkdir()
    environment = os.environ | {"HOME": str(tmp_path / "home")}
    screened = run("screen", EXAMPLES, "--output", "out", cwd=tmp_path, env=environment)
    assert screened.returncode == 0, screened.stderr
    assert not list((tmp_path / "home").iterdir())
    sifter, starter = json.loads(run("models", "--format", "json").stdout)
    assert (sifter["name"], sifter["default"], starter["default"]) == ("sifter", True, False)
    assert sifter["accuracy"]["summary"] in screened.stdout
    assert re.search(r"suspicious .*forged.mp4", screened.stdout)
    assert "4 scored, 1 no_face, 1 unreadable (1 partial)" in screened.stdout
    assert "\x1b" not in screened.stdout + screened.stderr

    rows = json.loads(run("results", tmp_path / "out", "--format", "json").stdout)
    scores = {Path(row["uri"]).stem: row["score"] for row in rows}
    assert set([*scores][:2]) == {"forged", "two-people"}
    assert max(scores["real"], scores["cut-short"]) < 0.5 < scores["forged"]
    assert scores["no-face"] is scores["sound-only"] is None
    as_csv = csv.DictReader(run("results", tmp_path / "out", "--format", "CSV").stdout.splitlines())
    assert [row["result_id"] for row in as_csv] == [row["result_id"] for row in rows]
    table = run("results", tmp_path / "out").stdout
    assert sorted(rows, key=lambda row: table.index(row["uri"])) == rows


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("screen typo --output out", "'typo': No such file"),
        ("screen .", "--output"),
        ("screen . --output out --frame 3", "--frames"),
        ("screen . --output out --frames many", "--frames"),
        ("screen . --output out --frames 0", "--frames must be from 1"),
        ("screen . --output out --min-face 2", "--min-face must be from 12"),
        ("screen . --output out --workers 0", "--workers must be from 1"),
        ("screen . --output out --timeout nan", "--timeout must be"),
        ("screen . --output out --model startr", "built-in name (sifter, starter)"),
        ("screen . --output notes.txt", "notes.txt/videos: Not a directory"),
        ("screen . --output gs://bucket/out", "s3://BUCKET/PREFIX"),
        ("screen --output out", "INPUT"),
        ("screen . --output out --triton a:b:c", "HOST:PORT"),
        ("watch not-a-url --output out", "queue's URL"),
        ("results typo", "No results in typo"),
        ("results . --format xml", "csv"),
        ("scren", "screen"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(words, phrase, tmp_path):
    (tmp_path / "notes.txt").touch()
    assert_one_line_error(run(*words.split(), cwd=tmp_path), phrase)
    assert os.listdir(tmp_path) == ["notes.txt"]


def test_finding_nothing_is_a_failure(tmp_path):
    (tmp_path / "notes.txt").touch()
    assert_one_line_error(run("screen", ".", "-o", "out", cwd=tmp_path), "no videos", "1 .txt")


def test_on_a_terminal_there_is_a_bar_and_names_stay_text(clip, brightness, tmp_path):
    shutil.copy(clip, tmp_path / "[red]\x1b[2J.mp4")
    (tmp_path / "gone.mp4").symlink_to("nowhere.mp4")
    screen, terminal = pty.openpty()
    command = [
        BIN / "facesift",
        "screen",
        ".",
        "-o",
        "out",
        "--model",
        brightness,
        "--workers",
        "1",
    ]
    environment = os.environ | {"TERM": "xterm"}
    job = subprocess.Popen(command, cwd=tmp_path, stdout=terminal, stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert job.wait() == 1  # for the unavailable video
    assert b"Screening" in shown
    assert b"2/2" in shown
    assert b"[red]\\x1b[2J.mp4" in shown


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(
    ("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_stopped_job_keeps_its_work_and_leaves_no_process(stop, code, clip, brightness, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    folder.mkdir()
    for number in range(2000):
        os.link(clip, folder / f"{number:04}.mp4")
    words = ["screen", folder, "-o", out, "--model", brightness, "--frames", "2", "--workers", "1"]
    job = subprocess.Popen(
        [BIN / "facesift", *words],
        start_new_session=True,
        stderr=subprocess.PIPE,
        # A shell makes its background jobs, which these tests may be, ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_for(lambda: list(out.glob("videos/*.parquet")))
        family = psutil.Process(job.pid).children(recursive=True)
        assert not any(process.net_connections() for process in [psutil.Process(job.pid), *family])
    finally:
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if stop == signal.SIGINT else os.kill)(job.pid, stop)
    assert b"Traceback" not in job.communicate()[1]
    assert job.returncode == code
    wait_for(lambda: not any(map(is_alive, family)), limit_s=10)

    kept = read_results(out)
    assert set(kept["status"].to_pylist()) == {"scored"}
    for path in sorted(folder.iterdir())[kept.num_rows + 3 :]:
        path.unlink()
    assert f"3 screened now, {kept.num_rows} already done" in run(*words).stdout
    assert pq.read_table(out / "videos").num_rows == kept.num_rows + 3


def test_help_loads_nothing_heavy():
    probe = "import sys, facesift.cli; print({'ray', 'numpy', 'av', 'grpc'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"
