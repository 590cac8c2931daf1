"""`facesift.screen()` inside other people's programs, and in odd surroundings."""

import json
import os
import resource
import shlex
import subprocess
import sys
import textwrap

import pytest

import facesift
from tests.support.commands import BIN, assert_one_line_error, run


@pytest.fixture
def host(clip, brightness, tmp_path):
    """Runs a script with no main guard, in which `screen(name)` gives the statuses."""

    def run_script(body, *how, **options):
        source = textwrap.dedent(f"""
            import json, os, signal, sys, threading, facesift
            def screen(name, **more):
                more |= {{"model": {str(brightness)!r}, "frames": 2, "workers": 1}}
                return facesift.screen({str(clip)!r}, name, **more).models[0].counts
            def state():
                handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
                return dict(os.environ), os.getcwd(), handlers
        """) + textwrap.dedent(body)
        (tmp_path / "script.py").write_text(source)
        finished = subprocess.run(
            [sys.executable, *(how or ["script.py"])],
            input=source,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            **options,
        )
        assert finished.returncode == 0, finished.stderr
        return [json.loads(line) for line in finished.stdout.splitlines()]

    return run_script


@pytest.mark.parametrize("how", ["script.py", "-"])
def test_a_host_runs_once_imports_no_ray_and_is_left_as_it_was(host, how, tmp_path):
    (tmp_path / "tmp").mkdir()
    bare = {"PATH": os.environ["PATH"], "TMPDIR": str(tmp_path / "tmp")}
    body = """
        before = state()
        print(json.dumps(screen("out")))
        print(json.dumps([before == state(), sorted({"ray", "av", "cv2"} & set(sys.modules))]))
    """
    assert host(body, how, env=bare) == [{"scored": 1}, [True, []]]
    assert not os.listdir(tmp_path / "tmp")


@pytest.mark.parametrize("on_ray", [False, True])
def test_two_threads_both_finish(host, on_ray, request):
    address = request.getfixturevalue("cluster").address if on_ray else None
    body = f"""
        from concurrent.futures import ThreadPoolExecutor
        before = state()
        with ThreadPoolExecutor() as threads:
            counts = list(threads.map(lambda name: screen(name, ray={address!r}), "ab"))
        print(json.dumps([*counts, before == state()]))
    """
    assert host(body) == [[{"scored": 1}, {"scored": 1}, True]]


def test_it_runs_under_an_event_loop_as_in_a_notebook(host):
    body = """
        import asyncio
        async def cell():
            print(json.dumps(screen("out")))
        asyncio.run(cell())
    """
    assert host(body, "-") == [{"scored": 1}]


def test_a_hosts_own_ray_is_used_and_left_running(host, cluster, tmp_path):
    body = f"""
        import psutil, ray
        ray.init({cluster.address!r}, log_to_driver=False)
        children = set()
        counts = screen("out", on_progress=lambda _: children.update(psutil.Process().children()))
        # This task holds every CPU, so it could never be given an actor.
        in_a_task = ray.remote(num_cpus=2)(screen).remote({str(tmp_path / "other")!r})
        print(json.dumps([counts, len(children), ray.get(in_a_task)]))
    """
    assert host(body, timeout=120) == [[{"scored": 1}, 0, {"scored": 1}]]


def test_ray_and_processes_give_the_same_rows(cluster, clip, brightness, tmp_path):
    for name, more in {"here": [], "there": ["--ray", cluster.address]}.items():
        assert run("screen", clip, "-o", tmp_path / name, "--model", brightness, *more).stdout
    here, there = (
        facesift.read_faces(tmp_path / name).drop_columns("result_id") for name in ("here", "there")
    )
    assert len(here) >= 5
    assert here == there


def test_credentials_in_the_home_reach_the_workers(s3_server, bucket, clip, brightness, tmp_path):
    s3_server.upload(bucket, "a.mp4", clip.read_bytes())
    (tmp_path / ".aws").mkdir()
    environment = os.environ | {"HOME": str(tmp_path)}
    keys = [f"{k}={environment.pop(k)}" for k in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")]
    del environment["AWS_SHARED_CREDENTIALS_FILE"]
    (tmp_path / ".aws/credentials").write_text("\n".join(["[default]", *keys]))
    (tmp_path / "list.txt").write_text(f"{clip}\ns3://{bucket}/a.mp4\n")
    words = ["--list", "list.txt", "-o", "out", "--model", brightness, "--frames", 2]
    assert "2 scored" in run("screen", *words, cwd=tmp_path, env=environment).stdout


def test_a_deleted_working_directory_and_a_long_tmpdir_do_no_harm(clip, brightness, tmp_path):
    long = tmp_path / ("t" * 200)
    long.mkdir()

    def screen_from_nowhere(output):
        words = [BIN / "facesift", "screen", clip, "-o", output, "--model", brightness]
        script = f"mkdir gone && cd gone && rmdir ../gone && exec {shlex.join(map(str, words))}"
        options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(long)}}
        return subprocess.run(["sh", "-c", script], capture_output=True, text=True, **options)

    assert "1 scored" in screen_from_nowhere(tmp_path / "out").stdout
    assert_one_line_error(screen_from_nowhere("out"), "--output")


@pytest.mark.parametrize(("megabytes", "works"), [(100, False), (1200, True)])
def test_a_limit_on_memory_works_or_is_one_line(megabytes, works, clip, brightness, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20,) * 2)

    words = ["screen", clip, "-o", tmp_path, "--model", brightness, "--frames", 2]
    finished = run(*words, preexec_fn=limit, timeout=120)
    if works:
        assert "1 scored" in finished.stdout
    else:
        assert_one_line_error(finished, "ulimit -d")
