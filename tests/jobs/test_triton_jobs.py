"""Whole jobs, while things happen to the real server."""

import os
import shutil
import threading

import pyarrow.parquet as pq
import pytest

import facesift
from facesift.hosting.repository import onnx_servable, publish
from facesift.inference.bundle import load_bundle
from tests.support.bundles import write_bundle
from tests.support.clock import TIMEOUT_S
from tests.support.commands import run
from tests.support.outputs import facesift as command
from tests.support.triton import LocalTriton

VIDEOS = 12


@pytest.fixture(scope="module")
def server(tmp_path_factory, brightness):
    """It ends its connections as the chart's does, but far more often."""
    options = ["--grpc-max-connection-age=300"]
    with LocalTriton(tmp_path_factory.mktemp("own-triton"), brightness, options) as running:
        yield running


@pytest.fixture
def screen(tmp_path, clip, server):
    (tmp_path / "in").mkdir()
    for number in range(VIDEOS):
        os.link(clip, tmp_path / f"in/{number}.mp4")

    def run(output="out", part_way=None, **options):
        waiting = [part_way] if part_way else []

        def on_progress(summary):
            if summary.screened >= 2 and waiting:
                assert summary.screened < VIDEOS - 2
                waiting.pop()()

        options = {"model": "brightness", "frames": 2, "workers": 1} | options
        facesift.screen(
            tmp_path / "in",
            tmp_path / output,
            triton=server.address,
            on_progress=on_progress,
            **options,
        )
        return every_row(tmp_path / output)

    return run


def every_row(dest):
    """Current or not."""
    return pq.read_table(dest / "videos").to_pylist()


def weights_and_scores(rows):
    return {(row["model_hash"], row["status"], round(row["score"], 4)) for row in rows}


def test_a_restart_loses_and_repeats_nothing_and_is_no_timeout(screen, server, clock):
    restart = threading.Thread(target=lambda: (clock.pass_the_deadline(), server.start()))

    def kill():
        server.kill()
        restart.start()

    rows = screen(part_way=kill, timeout=TIMEOUT_S)
    restart.join()
    assert len(rows) == len({row["uri"] for row in rows}) == VIDEOS
    assert [status for _, status, _ in weights_and_scores(rows)] == ["scored"]


def test_a_server_that_stays_down_or_comes_back_changed_stops_the_job(screen, server, tmp_path):
    with pytest.raises(facesift.FacesiftError, match="kept failing for 2 s"):
        screen(part_way=server.kill, patience=2)
    before = every_row(tmp_path / "out")
    assert 2 <= len(before) < VIDEOS
    server.start()
    assert len(screen()) == VIDEOS

    def rebuild():
        server.kill()
        shutil.rmtree(server.repository)
        other = write_bundle(tmp_path / "brightness", divisor=999.0)
        publish(onnx_servable(load_bundle(other)), server.repository)
        server.start()

    with pytest.raises(facesift.FacesiftError, match="replaced with other weights"):
        screen("second", part_way=rebuild)
    assert weights_and_scores(every_row(tmp_path / "second")) == weights_and_scores(before)


def test_a_new_version_stays_out_of_a_job_and_a_rollback_names_the_old(screen, server, tmp_path):
    old, new = (write_bundle(tmp_path / str(d) / "m", divisor=d) for d in (255.0, 510.0))
    server.serve(old)
    during = screen(model="m", part_way=lambda: server.serve(new))
    ((model_hash, _, score),) = weights_and_scores(during)
    assert (model_hash, len(during)) == (load_bundle(old).card.sha256, VIDEOS)

    both = screen("both", model=["m", "m:1"])
    ((model_hash, _, halved),) = weights_and_scores(both) - weights_and_scores(during)
    assert (model_hash, len(both)) == (load_bundle(new).card.sha256, 2 * VIDEOS)
    assert halved == pytest.approx(score / 2, abs=1e-4)

    server.remove("m", 2)
    assert weights_and_scores(screen("after", model="m")) == weights_and_scores(during)


def test_two_versions_go_by_tritons_names_without_the_server(server, clip, tmp_path):
    bundles = [write_bundle(tmp_path / str(d) / "v", divisor=d) for d in (255.0, 510.0)]
    for bundle in bundles:
        server.serve(bundle)
    old, new = (load_bundle(bundle).card.sha256[:12] for bundle in bundles)
    words = ["--triton", server.address, "--model", "v:1", "--model", "v", "--workers", 1]
    printed = run("screen", clip, "-o", dest := tmp_path / "out", "--frames", 2, *words).stdout
    assert f"Model v:1 ({old}): 1 scored" in printed
    assert f"Model v:2 ({new}): 1 scored" in printed
    assert f"A: v ({new})" in command("compare", dest, "v:2", "v:1")
    assert new not in command("results", dest, "--model", "v:1")


def test_requests_from_several_actors_are_joined_into_batches(screen, server, tmp_path):
    publish(onnx_servable(load_bundle(write_bundle(tmp_path / "joined"))), tmp_path / "staged")
    # The test's model answers at once, so only a longer wait lets a second request arrive.
    config = tmp_path / "staged/joined/config.pbtxt"
    config.write_text(config.read_text().replace("microseconds: 5000", "microseconds: 700000"))
    config.parent.rename(server.repository / "joined")
    server.serve(tmp_path / "joined")
    assert len(screen(model="joined", workers=2)) == VIDEOS
    with server.client() as client:
        (stats,) = client.get_inference_statistics("joined").model_stats
    # An actor has one request of two faces in flight, so a batch of four came from two actors.
    assert 4 in {batch.batch_size for batch in stats.batch_stats}
    assert stats.execution_count < stats.inference_stats.success.count
